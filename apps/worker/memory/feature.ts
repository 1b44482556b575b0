import { Inject, Injectable } from '@nestjs/common';
import { memoryHooks } from '#agent';
import { type MemoryResource } from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import { Store } from '#store';
import type { Feature } from '../session/feature.ts';
import { SessionMemory } from './session-memory.ts';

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

@Injectable()
export class MemoryFeature implements Feature {
  constructor(
    private readonly store: Store,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  hooks = () => memoryHooks;

  hasAttachments: Feature['hasAttachments'] = ({ resources }) => resources.some(({ type }) => type === 'memory_store');

  prepare: Feature['prepare'] = async ({ session }) => {
    const stores = session.resources.filter((resource) => resource.type === 'memory_store').map(describe);
    return stores.length > 0 ? { briefing: [INTRODUCTION, ...stores].join('\n') } : {};
  };

  call: Feature['call'] = (_effect, context, next) =>
    next({ memory: new SessionMemory(context, this.store, this.settings.PADDOCK_MAX_STORE_MEMORIES) });
}
