import { Changes } from '../../editing/changes.tsx';

/** Adds the final line break that most memories lack. Otherwise appending a line would show the one before as changed. */
export function MemoryChanges({ before, after }: { before: string | null | undefined; after: string | null }) {
  return <Changes before={`${before ?? ''}\n`} after={`${after ?? ''}\n`} />;
}
