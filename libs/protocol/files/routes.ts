import { z } from 'zod';
import { deleted, pageOf } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { FileQuery, StoredFile, UploadFile } from './files.ts';

export const fileRoutes = defineRoutes({
  uploadFile: {
    method: 'POST',
    path: '/v1/files',
    access: 'developer',
    summary: 'Upload a file',
    form: UploadFile,
    reply: StoredFile,
  },
  listFiles: {
    method: 'GET',
    path: '/v1/files',
    access: 'viewer',
    summary: "List uploads and sessions' outputs, newest first",
    query: FileQuery,
    reply: pageOf(StoredFile),
  },
  getFile: {
    method: 'GET',
    path: '/v1/files/:id',
    access: 'viewer',
    summary: "Get a file's details",
    reply: StoredFile,
  },
  downloadFile: {
    method: 'GET',
    path: '/v1/files/:id/content',
    access: 'viewer',
    summary: 'Download a file',
    reply: z.void(),
    produces: ['application/octet-stream'],
  },
  deleteFile: {
    method: 'DELETE',
    path: '/v1/files/:id',
    access: 'developer',
    summary: 'Delete a file',
    reply: deleted('file_deleted'),
  },
});
