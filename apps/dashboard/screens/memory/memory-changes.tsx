import { Changes } from '../../editing/changes.tsx';

/** Few memories end in a line break, and without one their last line would differ whenever another is added. */
export function MemoryChanges({ before, after }: { before: string | null | undefined; after: string | null }) {
  return <Changes before={`${before ?? ''}\n`} after={`${after ?? ''}\n`} />;
}
