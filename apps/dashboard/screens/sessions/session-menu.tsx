import { ActionIcon, Button, Group, Menu, Modal, Stack, TextInput } from '@mantine/core';
import { Archive, Ellipsis, Pencil, Trash2 } from 'lucide-react';
import { useState, type SubmitEvent } from 'react';
import { useNavigate } from 'react-router';
import type { Session } from '#protocol';
import { ConfirmDialog } from '../../components/confirm-dialog.tsx';
import { ErrorNotice } from '../../components/error-notice.tsx';
import { useAction } from '../../data/queries.ts';

export function SessionMenu({ session }: { session: Session }) {
  const navigate = useNavigate();
  const [dialog, setDialog] = useState<'rename' | 'archive' | 'delete' | null>(null);
  const close = () => setDialog(null);
  const archive = useAction((api) => api.archiveSession(session.id), { inline: true, refresh: ['getSession'] });
  const remove = useAction((api) => api.deleteSession(session.id), {
    inline: true,
    done: 'The session was deleted.',
    onSuccess: () => void navigate('/sessions', { replace: true }),
  });
  return (
    <>
      <Menu position="bottom-end">
        <Menu.Target>
          <ActionIcon variant="subtle" color="gray" aria-label="Session actions">
            <Ellipsis size={18} />
          </ActionIcon>
        </Menu.Target>
        <Menu.Dropdown>
          {!session.archived_at && (
            <>
              <Menu.Item leftSection={<Pencil size={15} />} onClick={() => setDialog('rename')}>
                Rename
              </Menu.Item>
              <Menu.Item leftSection={<Archive size={15} />} onClick={() => setDialog('archive')}>
                Archive
              </Menu.Item>
            </>
          )}
          <Menu.Item c="red" leftSection={<Trash2 size={15} />} onClick={() => setDialog('delete')}>
            Delete
          </Menu.Item>
        </Menu.Dropdown>
      </Menu>
      <Modal opened={dialog === 'rename'} title="Rename the session" onClose={close}>
        <RenameForm session={session} onClose={close} />
      </Modal>
      <ConfirmDialog
        opened={dialog === 'archive'}
        title="Archive this session?"
        confirm="Archive"
        onConfirm={() => archive.mutateAsync()}
        onClose={close}
      >
        Its jobs stop and it takes no more messages, but it can still be read. This cannot be undone.
      </ConfirmDialog>
      <ConfirmDialog
        opened={dialog === 'delete'}
        title="Delete this session?"
        confirm="Delete"
        danger
        onConfirm={() => remove.mutateAsync()}
        onClose={close}
      >
        Whatever runs in it stops, and its log and workspace files are deleted. This cannot be undone.
      </ConfirmDialog>
    </>
  );
}

function RenameForm({ session, onClose }: { session: Session; onClose: () => void }) {
  const [title, setTitle] = useState(session.title ?? '');
  const rename = useAction((api) => api.updateSession(session.id, { title: title.trim() || null }), {
    inline: true,
    refresh: ['getSession'],
    onSuccess: onClose,
  });
  function onSubmit(event: SubmitEvent) {
    event.preventDefault();
    rename.mutate();
  }
  return (
    <form onSubmit={onSubmit}>
      <Stack>
        <TextInput
          label="Title"
          data-autofocus
          value={title}
          onChange={(event) => setTitle(event.currentTarget.value)}
        />
        <ErrorNotice error={rename.error} />
        <Group justify="flex-end">
          <Button type="submit" loading={rename.isPending}>
            Rename
          </Button>
        </Group>
      </Stack>
    </form>
  );
}
