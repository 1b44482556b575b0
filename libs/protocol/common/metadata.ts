import { ApiError } from './errors.ts';
import { MAX_METADATA_KEYS, type Metadata, type MetadataPatch } from './fields.ts';

export function patchMetadata(current: Metadata, patch: MetadataPatch | null | undefined): Metadata {
  const pairs = Object.entries({ ...current, ...patch }).filter((pair): pair is [string, string] => pair[1] !== null);
  if (pairs.length > MAX_METADATA_KEYS) {
    throw new ApiError(
      'invalid_metadata',
      `metadata: would have ${pairs.length} keys, and ${MAX_METADATA_KEYS} is the most. Set some to null.`,
    );
  }
  return Object.fromEntries(pairs);
}
