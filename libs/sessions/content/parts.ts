import { recogniseImage, type ContentPart, type ImagePart } from '#agent';
import { invalidRequest } from '#protocol';
import { decodeText } from './decode.ts';

interface DocumentLabels {
  title?: string | null;
  context?: string | null;
}

/** A PDF goes to the model unchanged. Text is wrapped in a <document> tag, escaped so that it cannot close the tag. */
export function documentParts(bytes: Buffer, { title, context }: DocumentLabels, field: string): ContentPart[] {
  const labels = Object.entries({ title, context }).flatMap(([name, value]) =>
    value ? ` ${name}=${JSON.stringify(value)}` : [],
  );
  const opening = `<document${labels.join('')}`;
  if (/^(\xef\xbb\xbf)?\s*%PDF-/.test(bytes.toString('latin1', 0, 1024))) {
    return [
      { type: 'text', text: `${opening} /> follows as a PDF.` },
      { type: 'image', mediaType: 'application/pdf', data: bytes.toString('base64') },
    ];
  }
  const text = decodeText(bytes);
  if (text === undefined) {
    throw invalidRequest(
      `${field}: is neither a PDF nor text in UTF-8. Mount it as a resource instead, where the agent can open it with a program.`,
    );
  }
  return [{ type: 'text', text: `${opening}>\n${text.replace(/<\/(?=document)/gi, '<\\/')}\n</document>` }];
}

/** @param declared The media type that the client gave. A file or a URL has none, so its bytes alone decide. */
export function imagePart(bytes: Buffer, declared: string | undefined, field: string): ImagePart {
  const actual = recogniseImage(bytes)?.mediaType;
  if (!actual || actual !== (declared ?? actual)) {
    const remedy = actual ? `Set media_type to ${actual}.` : 'Send a PNG, JPEG, GIF or WebP image.';
    throw invalidRequest(`${field}: is not ${declared ?? 'an image'}. ${remedy}`);
  }
  return { type: 'image', mediaType: actual, data: bytes.toString('base64') };
}
