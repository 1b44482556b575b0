import { createHash } from 'node:crypto';
import type { Http } from '#testing';

export const MB = 1024 * 1024;
export const sha256 = (bytes: Buffer): string => createHash('sha256').update(bytes).digest('hex');
export const bytesOf = async (response: Response | Promise<Response>): Promise<Buffer> =>
  Buffer.from(await (await response).arrayBuffer());

export function formOf(
  field: string,
  files: Record<string, string | Buffer>,
  more: Record<string, string> = {},
): FormData {
  const form = new FormData();
  for (const [name, content] of Object.entries(files)) form.append(field, new File([content], name));
  for (const [name, value] of Object.entries(more)) form.append(name, value);
  return form;
}

export const manifest = (name: string, description = 'Does a thing.'): string =>
  `---\nname: ${name}\ndescription: ${description}\n---\n\nThe body of ${name}.\n`;

export const upload = (http: Http, name: string, content: string | Buffer) =>
  http.call('uploadFile', { body: formOf('file', { [name]: content }) });

/** A file, a skill and a resource, for a test that walks every route. */
export async function furnish(http: Http, sessionId: string) {
  const file = await upload(http, 'a.txt', 'a');
  const skill = await http.call('createSkill', { body: formOf('files', { 'a/SKILL.md': manifest('a') }) });
  const addResource = { type: 'file', file_id: file.id };
  const resource = await http.call('addResource', { params: { id: sessionId }, body: addResource });
  return {
    ids: { '/v1/files': file.id, '/v1/skills': skill.id },
    params: { resource: resource.id, version: skill.latest_version_id },
    bodies: { addResource, updateResource: { authorization_token: 't' } },
  };
}
