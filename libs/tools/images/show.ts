import { recogniseImage, type ToolResult } from '#agent';
import { failure } from '../base/define.ts';
import { scaleImage, type ImageRequester } from './scale.ts';

/** A result with the image as a model will get it, so that the log does not keep a large original. */
export async function showImage(name: string, bytes: Buffer, requester: ImageRequester): Promise<ToolResult> {
  const image = await scaleImage(bytes, 1, requester).catch(() => ({ problem: 'the call was interrupted' }));
  if ('problem' in image) return failure(`${name} cannot be shown: ${image.problem}.`);
  const original = recogniseImage(bytes);
  const [before, after] = [original, recogniseImage(Buffer.from(image.data, 'base64'))].map((each) =>
    each?.sides?.join('×'),
  );
  const text = `${name} (${original?.mediaType}, ${before}${before === after ? '' : `, shown at ${after}`})`;
  return { parts: [{ type: 'text', text }, image], isError: false };
}
