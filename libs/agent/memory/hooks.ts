import type { Hooks } from '../contracts/step-context.ts';

export const memoryHooks: Hooks = {
  usable({ session }) {
    const stores = session.resources.filter((resource) => resource.type === 'memory_store');
    return { remember: stores.length === 0 || stores.some(({ access }) => access === 'read_write') };
  },
};
