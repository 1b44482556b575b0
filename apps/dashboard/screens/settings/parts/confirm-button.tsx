import { Button, type ButtonProps } from '@mantine/core';
import { useDisclosure } from '@mantine/hooks';
import type { ReactNode } from 'react';
import { ConfirmDialog } from '../../../components/confirm-dialog.tsx';
import { spellOut } from '../../../components/hidden-characters.ts';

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
        title={spellOut(title)}
        confirm={confirm}
        onConfirm={onConfirm}
        onClose={close}
      >
        {children}
      </ConfirmDialog>
    </>
  );
}
