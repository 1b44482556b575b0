import { Checkbox, Group, Stack, TextInput } from '@mantine/core';
import type { z } from 'zod';
import type { CreateSession } from '#protocol';
import { useChoices } from '../../data/choices.ts';
import { Entries } from '../../forms/entries.tsx';
import type { FieldErrors } from '../../forms/field-errors.ts';
import { bindEntry, VERBATIM } from '../../forms/form.tsx';
import { Picker } from '../../forms/picker.tsx';

const BLANK_REPOSITORY = { url: '', checkout: '', authorization_token: '', trusted: true };
const REPOSITORY_FIELDS = ['url', 'checkout', 'authorization_token'] as const;

/** What a new session starts with, as its form holds it. */
export interface Attachments {
  repositories: (typeof BLANK_REPOSITORY)[];
  files: string[];
  stores: string[];
  vaults: string[];
}

export const NOTHING_ATTACHED: Attachments = { repositories: [], files: [], stores: [], vaults: [] };

export const countOf = (attached: Attachments): number => Object.values(attached).flat().length;

/** Repositories come first, so that each has the same index in the request as in the form. */
export const pathsOf = ({ repositories }: Attachments): string[] =>
  repositories.flatMap((_repository, index) => REPOSITORY_FIELDS.map((name) => `resources[${index}].${name}`));

function checkoutOf(name: string) {
  if (!name) return null;
  return /^[0-9a-f]{40,64}$/i.test(name) ? { type: 'commit' as const, sha: name } : { type: 'branch' as const, name };
}

export function requestOf({ repositories, files, stores, vaults }: Attachments): z.input<typeof CreateSession> {
  return {
    vault_ids: vaults,
    resources: [
      ...repositories.map(({ url, checkout, authorization_token, trusted }) => ({
        type: 'github_repository' as const,
        url,
        checkout: checkoutOf(checkout.trim()),
        authorization_token: authorization_token || null,
        paddock: { trusted },
      })),
      ...files.map((file_id) => ({ type: 'file' as const, file_id })),
      ...stores.map((memory_store_id) => ({ type: 'memory_store' as const, memory_store_id })),
    ],
  };
}

interface AttachmentFieldsProps {
  value: Attachments;
  errors: FieldErrors;
  onChange: (patch: Partial<Attachments>) => void;
}

export function AttachmentFields({ value, errors, onChange }: AttachmentFieldsProps) {
  const vaults = useChoices('listVaults', (vault) => vault.display_name);
  const files = useChoices('listFiles', (file) => file.filename);
  const stores = useChoices('listMemoryStores', (store) => store.name);
  const picker = (name: 'vaults' | 'files' | 'stores') => ({
    value: value[name],
    onChange: (ids: string[]) => onChange({ [name]: ids }),
  });
  return (
    <Stack gap="sm">
      <Picker label="Vaults" choices={vaults} none="Create one under Vaults" {...picker('vaults')} />
      <Picker label="Files" choices={files} none="Upload one under Files" {...picker('files')} />
      <Picker label="Memory stores" choices={stores} none="Create one under Memory" {...picker('stores')} />
      <Entries
        noun="repository"
        entries={value.repositories}
        blank={BLANK_REPOSITORY}
        onChange={(repositories) => onChange({ repositories })}
      >
        {(repository, change, index) => {
          const field = (name: (typeof REPOSITORY_FIELDS)[number]) => ({
            ...VERBATIM,
            ...bindEntry(repository, name, change),
            error: errors.at[`resources[${index}].${name}`],
          });
          return (
            <>
              <TextInput label="Repository URL" placeholder="https://github.com/acme/shop" {...field('url')} />
              <Group align="flex-start" gap="xs">
                <TextInput
                  label="Branch, or a commit's full id"
                  placeholder="The default branch"
                  flex="1 1 12rem"
                  {...field('checkout')}
                />
                <TextInput
                  label="Token"
                  type="password"
                  placeholder="The agent never sees it"
                  flex="1 1 12rem"
                  {...field('authorization_token')}
                  autoComplete="new-password"
                />
              </Group>
              <Checkbox
                label="Follow its AGENTS.md, CLAUDE.md and skills"
                description="Turn this off for a repository that you do not trust."
                checked={repository.trusted}
                onChange={(event) => change({ trusted: event.currentTarget.checked })}
              />
            </>
          );
        }}
      </Entries>
    </Stack>
  );
}
