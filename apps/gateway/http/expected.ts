import { isDeepStrictEqual } from 'node:util';
import { ApiError, at, invalidRequest, shorten } from '#protocol';

/**
 * Refuses an update unless the fields in its `expected` still have those values. `current` must have been read under
 * the row's lock, and hold only what the caller may see: the error includes it, so that a form can show what changed.
 */
export function checkExpected({ expected = {} }: { expected?: Record<string, unknown> }, current: object): void {
  // The caller read the resource as JSON, where an undefined field is absent, so it is compared in that form.
  const shown: unknown = JSON.parse(JSON.stringify(current));
  const fields = Object.keys(expected).filter((field) => {
    const path = field.split('.');
    if (!Object.hasOwn(current, path[0] ?? '')) {
      throw invalidRequest(
        `expected: names ${JSON.stringify(shorten(field, 100))}, which is none of ${Object.keys(current).join(', ')}.`,
      );
    }
    return !isDeepStrictEqual(at(shown, ...path) ?? null, expected[field]);
  });
  if (fields.length === 0) return;
  throw new ApiError(
    'version_conflict',
    `expected: ${shorten(fields.join(', '), 200)} changed since you read it, so nothing was saved. Read it again, then update it.`,
    { current },
  );
}
