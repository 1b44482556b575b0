import type { MemoryResource } from '#protocol';
import type { Preparer } from '../session/preparation.ts';

const INTRODUCTION =
  'These memory stores are attached. They are not files: recall searches them all, and remember writes to the one ' +
  'that you name, or else to the first that is read_write. Recall what may bear on the task before you begin.';

function describe({ memory_store_id, name, access, description, instructions }: MemoryResource): string {
  return [
    `- ${JSON.stringify(name)} (${memory_store_id}, ${access})`,
    description,
    instructions && `Instructions: ${instructions}`,
  ]
    .filter(Boolean)
    .join('\n  ');
}

export const memoryBriefing: Preparer = {
  prepare({ session }) {
    const attached = session.resources.filter((resource) => resource.type === 'memory_store');
    return Promise.resolve(
      attached.length > 0 ? { briefing: [INTRODUCTION, ...attached.map(describe)].join('\n') } : {},
    );
  },
};
