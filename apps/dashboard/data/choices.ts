import type { Client } from '#client';
import type { Api } from '#protocol';
import { escapeHidden } from '../text/hidden-characters.ts';
import { useRead } from './queries.ts';

export const MAX_CHOICES = 1000;

/** The newest items of a list, as the options of a select. */
export function useChoices<Item extends { id: string }>(
  route: keyof Api,
  list: (api: Client) => AsyncIterable<Item>,
  nameOf: (item: Item) => string,
  enabled = true,
) {
  return useRead(
    [route, 'choices'],
    async (api) => {
      const choices = [];
      for await (const item of list(api)) {
        if (choices.push({ value: item.id, label: escapeHidden(nameOf(item)) }) === MAX_CHOICES) break;
      }
      return choices;
    },
    { enabled },
  );
}

export const useAgentChoices = (enabled?: boolean) =>
  useChoices(
    'listAgents',
    (api) => api.all.listAgents({ limit: 100 }),
    ({ name }) => name,
    enabled,
  );
