import { ApiError, shorten } from '#protocol';

export const etagOf = (version: number): string => `"${version}"`;

/** People leave out the quotes, and a compressing proxy makes an ETag weak or appends its encoding. */
const TAG = /^(?:W\/)?["']?(\d+)(?:-[a-z]+)?["']?$/i;

export function checkIfMatch(header: string | undefined, version: number): void {
  if (header === undefined) return;
  const tags = header.split(',').map((tag) => tag.trim());
  if (tags.some((tag) => tag === '*' || TAG.exec(tag)?.[1] === String(version))) return;
  throw new ApiError(
    'precondition_failed',
    `If-Match: is ${shorten(header, 100) || 'empty'}, but the policy is at version ${version}, so nothing was saved. Get that version, make your change to it, and send If-Match: ${etagOf(version)}.`,
    { version },
  );
}
