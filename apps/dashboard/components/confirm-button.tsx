import { Button, type ButtonProps } from '@mantine/core';
import { useDisclosure } from '@mantine/hooks';
import type { ReactNode } from 'react';
import { escapeHidden } from '../text/hidden-characters.ts';
import { ConfirmDialog } from './confirm-dialog.tsx';

interface ConfirmButtonProps extends ButtonProps {
  label: string;
  title: string;
  confirm: string;
  onConfirm: () => Promise<unknown>;
  /** What will happen, and whether it can be undone. */
  children: ReactNode;
}

export function ConfirmButton({ label, title, confirm, onConfirm, children, ...button }: ConfirmButtonProps) {
  const [opened, { open, close }] = useDisclosure();
  return (
    <>
      <Button size="xs" variant="subtle" color="red" {...button} onClick={open}>
        {label}
      </Button>
      <ConfirmDialog
        danger
        opened={opened}
        title={escapeHidden(title)}
        confirm={confirm}
        onConfirm={onConfirm}
        onClose={close}
      >
        {children}
      </ConfirmDialog>
    </>
  );
}

interface ArchiveButtonProps extends Pick<ConfirmButtonProps, 'onConfirm'> {
  /** Such as "vault". */
  kind: string;
  name: string;
  /** What archiving means for this kind. */
  children: ReactNode;
}

export function ArchiveButton({ kind, name, onConfirm, children }: ArchiveButtonProps) {
  return (
    <ConfirmButton
      label="Archive"
      variant="default"
      title={`Archive ${name}?`}
      confirm={`Archive ${kind}`}
      onConfirm={onConfirm}
    >
      {children} This cannot be undone.
    </ConfirmButton>
  );
}
