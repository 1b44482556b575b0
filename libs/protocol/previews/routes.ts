import { z } from 'zod';
import { defineRoutes } from '../common/route.ts';
import { CreatePreview, ListeningPort, Preview } from './previews.ts';

export const previewRoutes = defineRoutes({
  listPorts: {
    method: 'GET',
    path: '/v1/sessions/:id/ports',
    access: 'viewer',
    summary: "List the TCP ports that are listening in a session's sandbox",
    reply: z.object({ data: z.array(ListeningPort) }),
  },
  createPreview: {
    method: 'POST',
    path: '/v1/sessions/:id/previews',
    access: 'developer',
    summary: "Create a link to a port in a session's sandbox",
    body: CreatePreview,
    reply: Preview,
  },
});
