import { ApiError } from '#protocol';
import type { Settings } from '#settings';

const LIMITS = {
  image: { setting: 'PADDOCK_MAX_IMAGE_BYTES', noun: 'an image', remedy: 'Scale it down.' },
  document: { setting: 'PADDOCK_MAX_DOCUMENT_BYTES', noun: 'a document', remedy: 'Mount it as a resource instead.' },
} as const;

export function checkSize(type: keyof typeof LIMITS, size: number, field: string, settings: Settings): void {
  const { setting, noun, remedy } = LIMITS[type];
  if (size <= settings[setting]) return;
  throw new ApiError(
    'too_large',
    `${field}: has more than the ${settings[setting]} bytes that ${noun} may have (${setting}). ${remedy}`,
  );
}

/** Limits the files of one request together, because a small body can name a large file thousands of times. */
export function checkTotalSize(total: number, field: string, { PADDOCK_MAX_BODY_BYTES: max }: Settings): void {
  if (total <= max) return;
  throw new ApiError(
    'too_large',
    `${field}: the files that one request names may have ${max} bytes together (PADDOCK_MAX_BODY_BYTES). Mount them as resources instead.`,
  );
}
