const OFFICE = 'application/vnd.openxmlformats-officedocument';

const BY_EXTENSION = new Map(
  Object.entries({
    txt: 'text/plain',
    log: 'text/plain',
    md: 'text/markdown',
    csv: 'text/csv',
    tsv: 'text/tab-separated-values',
    html: 'text/html',
    css: 'text/css',
    js: 'text/javascript',
    diff: 'text/x-diff',
    patch: 'text/x-diff',
    json: 'application/json',
    xml: 'application/xml',
    yaml: 'application/yaml',
    yml: 'application/yaml',
    pdf: 'application/pdf',
    zip: 'application/zip',
    gz: 'application/gzip',
    tar: 'application/x-tar',
    docx: `${OFFICE}.wordprocessingml.document`,
    xlsx: `${OFFICE}.spreadsheetml.sheet`,
    pptx: `${OFFICE}.presentationml.presentation`,
    png: 'image/png',
    jpg: 'image/jpeg',
    jpeg: 'image/jpeg',
    gif: 'image/gif',
    webp: 'image/webp',
    svg: 'image/svg+xml',
    mp3: 'audio/mpeg',
    wav: 'audio/wav',
    mp4: 'video/mp4',
  }),
);

export const UNKNOWN_MEDIA_TYPE = 'application/octet-stream';

export const mediaTypeOf = (filename: string): string =>
  BY_EXTENSION.get(/\.(\w+)$/.exec(filename)?.[1]?.toLowerCase() ?? '') ?? UNKNOWN_MEDIA_TYPE;

export const extensionOf = (mediaType: string): string | undefined =>
  [...BY_EXTENSION].find(([, type]) => type === mediaType)?.[0];
