import type { z } from 'zod';
import { pageOf } from './fields.ts';
import { conditional, type Access } from './route.ts';

/**
 * The standard routes of a resource, which follow the same conventions throughout the API. A route that differs
 * overrides a field of one of these, or is written out in full.
 * @param options.read Who may list and get.
 * @param options.write Who may create, update, archive and delete.
 * @param options.id The name of the path parameter for one item.
 */
export function collection<
  const Path extends string,
  Item extends z.ZodType,
  const Read extends Access,
  const Write extends Access,
  const Id extends string = 'id',
>(path: Path, item: Item, { read, write, id = 'id' as Id }: { read: Read; write: Write; id?: Id }) {
  const itemPath = `${path}/:${id}` as const;
  return {
    create: <Body extends z.ZodType>(summary: string, body: Body) =>
      ({ method: 'POST', path, access: write, summary, body, reply: item }) as const,
    list: <Query extends z.ZodObject>(summary: string, query: Query) =>
      ({ method: 'GET', path, access: read, summary, query, reply: pageOf(item) }) as const,
    get: (summary: string) => ({ method: 'GET', path: itemPath, access: read, summary, reply: item }) as const,
    update: <Shape extends z.ZodRawShape>(summary: string, body: z.ZodObject<Shape, z.core.$strict>) =>
      ({ method: 'POST', path: itemPath, access: write, summary, body: conditional(body), reply: item }) as const,
    archive: (summary: string) =>
      ({ method: 'POST', path: `${itemPath}/archive`, access: write, summary, reply: item }) as const,
    delete: <Reply extends z.ZodType>(summary: string, reply: Reply) =>
      ({ method: 'DELETE', path: itemPath, access: write, summary, reply }) as const,
  };
}
