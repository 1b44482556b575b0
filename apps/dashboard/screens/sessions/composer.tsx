import { Button, Group, Stack, Textarea } from '@mantine/core';
import { useMediaQuery, useOs, useSessionStorage } from '@mantine/hooks';
import { Square } from 'lucide-react';
import { memo, useRef, type KeyboardEvent } from 'react';
import type { Session } from '#protocol';
import { SmallButton } from '../../components/controls.tsx';
import { ErrorNotice } from '../../components/error-notice.tsx';
import { useAction } from '../../data/queries.ts';
import { useTenant } from '../../data/tenant.ts';
import { ModeFields, type ModeSettings } from './mode-fields.tsx';
import classes from './sessions.module.css';

interface OutgoingMessage {
  text: string;
  delivery: 'queue' | 'steer';
}

export const useInterrupt = (sessionId: string) =>
  useAction((api) => api.sendEvents(sessionId, { events: [{ type: 'user.interrupt' }] }), { repeatable: true });

const Key = ({ children }: { children: string }) => (
  <kbd aria-hidden className={classes.key}>
    {children}
  </kbd>
);

/** The message field. A draft is cleared only once the gateway has it, and survives a reload. */
export const Composer = memo(function Composer({ session, inTurn }: { session: Session; inTurn: boolean }) {
  const { id } = session;
  const { member } = useTenant();
  const field = useRef<HTMLTextAreaElement>(null);
  const touch = useMediaQuery('(pointer: coarse)');
  const modifier = useOs() === 'macos' ? '⌘' : 'Ctrl ';
  const [draft, setDraft] = useSessionStorage({
    key: `draft ${member.id} ${id}`,
    defaultValue: '',
    getInitialValueInEffect: false,
  });

  const send = useAction(
    async (api, { text, delivery }: OutgoingMessage) => {
      await api.sendEvents(id, {
        events: [{ type: 'user.message', content: [{ type: 'text', text }], paddock: { delivery } }],
      });
      const typed = field.current?.value ?? text;
      if (typed.startsWith(text)) setDraft(typed.slice(text.length));
    },
    { inline: true },
  );
  const interrupt = useInterrupt(id);
  const mode = useAction((api, paddock: Partial<ModeSettings>) => api.updateSession(id, { paddock }), {
    refresh: ['getSession'],
    repeatable: true,
  });

  const blank = draft.trim() === '';
  function submit(delivery: OutgoingMessage['delivery']) {
    if (blank || send.isPending) return;
    send.mutate({ text: draft, delivery });
    field.current?.focus();
  }
  function onKeyDown(event: KeyboardEvent) {
    const { key, shiftKey, ctrlKey, metaKey, repeat, nativeEvent } = event;
    if (nativeEvent.isComposing) return;
    if (key === 'Escape' && inTurn && !repeat) interrupt.mutate();
    if (key !== 'Enter' || shiftKey || touch) return;
    event.preventDefault();
    submit(inTurn && (ctrlKey || metaKey) ? 'steer' : 'queue');
  }

  return (
    <Stack gap="xs">
      <ErrorNotice error={send.error} />
      <div className={classes.composer}>
        <Textarea
          ref={field}
          variant="unstyled"
          aria-label="Message"
          placeholder={inTurn ? 'Queue a message for the next turn, or steer this one' : 'Message the agent'}
          autosize
          maxRows={8}
          value={draft}
          onChange={(event) => setDraft(event.currentTarget.value)}
          onKeyDown={onKeyDown}
        />
        <Group justify="space-between" gap="xs">
          <ModeFields value={{ ...session.paddock, ...(mode.isPending && mode.variables) }} onChange={mode.mutate} />
          <Group gap={6} ml="auto">
            {inTurn && (
              <>
                <SmallButton
                  c="red"
                  leftSection={<Square size={11} fill="currentColor" />}
                  aria-keyshortcuts="Escape"
                  loading={interrupt.isPending}
                  onClick={() => interrupt.mutate()}
                >
                  Interrupt <Key>Esc</Key>
                </SmallButton>
                <SmallButton
                  title="The agent reads it at its next step"
                  aria-keyshortcuts="Control+Enter Meta+Enter"
                  disabled={blank}
                  onClick={() => submit('steer')}
                >
                  Steer <Key>{`${modifier}↵`}</Key>
                </SmallButton>
              </>
            )}
            <Button size="xs" disabled={blank} loading={send.isPending} onClick={() => submit('queue')}>
              {inTurn ? 'Queue' : 'Send'} <Key>↵</Key>
            </Button>
          </Group>
        </Group>
      </div>
    </Stack>
  );
});
