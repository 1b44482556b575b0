import { Button, Group, Modal, Text } from '@mantine/core';
import { useEffect, useState } from 'react';
import { useBlocker } from 'react-router';

export interface EditDraft<Saved, Value> {
  value: Value;
  /** The version that the edits began from. */
  base: Saved;
  dirty: boolean;
  /** Someone else has saved since `base`. */
  behind: boolean;
  edit: (value: Value) => void;
  /** Treats `value` as an edit of the latest version from now on. */
  rebase: (value: Value) => void;
  discard: () => void;
}

/** Follows the saved version until the first edit. From then on, nothing that the gateway sends replaces the edits. */
export function useDraft<Saved extends { version: number }, Value>(
  saved: Saved,
  valueOf: (saved: Saved) => Value,
): EditDraft<Saved, Value> {
  const [kept, keep] = useState<{ value: Value; base: Saved } | null>(null);
  if (kept && JSON.stringify(kept.value) === JSON.stringify(valueOf(saved))) keep(null);
  const { value, base } = kept ?? { value: valueOf(saved), base: saved };
  return {
    value,
    base,
    dirty: kept !== null,
    behind: base.version !== saved.version,
    edit: (next) => keep({ value: next, base }),
    rebase: (next) => keep({ value: next, base: saved }),
    discard: () => keep(null),
  };
}

/** While this is mounted, the user must confirm closing the page or navigating outside the path `within`. */
export function LeaveGuard({ within }: { within: string }) {
  const blocker = useBlocker(({ nextLocation }) => !`${nextLocation.pathname}/`.startsWith(`${within}/`));
  useEffect(() => {
    const ask = (event: Event): void => event.preventDefault();
    addEventListener('beforeunload', ask);
    return () => removeEventListener('beforeunload', ask);
  }, []);
  return (
    <Modal opened={blocker.state === 'blocked'} title="Leave without saving?" onClose={() => blocker.reset?.()}>
      <Text>Your changes are not saved, and will be lost.</Text>
      <Group justify="flex-end" gap="xs" mt="md">
        <Button variant="default" onClick={() => blocker.reset?.()} data-autofocus>
          Keep editing
        </Button>
        <Button color="red" onClick={() => blocker.proceed?.()}>
          Discard and leave
        </Button>
      </Group>
    </Modal>
  );
}
