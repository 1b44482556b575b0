import { Button, Group, Modal, Stack, Text } from '@mantine/core';
import type { ReactNode } from 'react';
import { useDedupedMutation } from '../data/duplicates.ts';
import { ErrorNotice } from './error-notice.tsx';

interface ConfirmDialogProps {
  opened: boolean;
  title: string;
  /** What will happen, and whether it can be undone. */
  children: ReactNode;
  /** The button's label, such as "Revoke key". */
  confirm: string;
  danger?: boolean;
  /** The dialog closes when this resolves, and shows the error if it rejects. */
  onConfirm: () => Promise<unknown>;
  onClose: () => void;
}

export function ConfirmDialog({ opened, title, children, confirm, danger, onConfirm, onClose }: ConfirmDialogProps) {
  const action = useDedupedMutation({ mutationFn: () => onConfirm(), onSuccess: () => onClose() });
  return (
    <Modal opened={opened} title={title} onClose={onClose} onExitTransitionEnd={action.reset}>
      <Stack>
        <Text component="div">{children}</Text>
        <ErrorNotice error={action.error} />
        <Group justify="flex-end" gap="xs">
          <Button variant="default" onClick={onClose} data-autofocus>
            Cancel
          </Button>
          <Button color={danger ? 'red' : undefined} loading={action.isPending} onClick={() => action.mutate()}>
            {confirm}
          </Button>
        </Group>
      </Stack>
    </Modal>
  );
}
