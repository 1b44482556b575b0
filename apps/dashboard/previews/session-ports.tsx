import { Button, Group, Text } from '@mantine/core';
import { ExternalLink } from 'lucide-react';
import { useEffect, useState } from 'react';
import type { ListeningPort, Preview } from '#protocol';
import { CopyIcon } from '../components/copy.tsx';
import { useAction, useRead } from '../data/queries.ts';
import { useTenant } from '../data/tenant.ts';

const POLL_MS = 3000;
const IDLE_POLL_MS = 15_000;
const MAX_SHOWN = 12;

/** @param isActive Whether a turn or a job is under way, so that a server may start at any moment. */
export function SessionPorts({ sessionId, isActive }: { sessionId: string; isActive: boolean }) {
  const { data } = useRead(['listPorts', sessionId, isActive], (api) => api.listPorts(sessionId), {
    refetchInterval: isActive ? POLL_MS : IDLE_POLL_MS,
    placeholderData: (previous) => previous,
  });
  const ports = data?.data ?? [];
  if (ports.length === 0) return null;
  return (
    <Group role="group" aria-label="Listening ports" gap="4px 16px" px="var(--gutter)" py={6} bg="var(--sunken)">
      <Text size="sm" c="dimmed">
        Listening
      </Text>
      {ports.slice(0, MAX_SHOWN).map((each) => (
        <Port key={each.port} sessionId={sessionId} {...each} />
      ))}
      {ports.length > MAX_SHOWN && <Text size="sm">and {ports.length - MAX_SHOWN} more</Text>}
    </Group>
  );
}

function Port({ sessionId, port, previewable }: ListeningPort & { sessionId: string }) {
  const { can } = useTenant();
  return (
    <Group gap={6} wrap="nowrap">
      <Text size="sm" ff="monospace">
        {port}
      </Text>
      {previewable && can('developer') && <OpenLink sessionId={sessionId} port={port} />}
      {!previewable && (
        <Text size="xs" c="dimmed">
          not on localhost
        </Text>
      )}
    </Group>
  );
}

/** The first click makes the link. It is kept, so that the app keeps its origin, and for a browser that blocks the new tab. */
function OpenLink({ sessionId, port }: { sessionId: string; port: number }) {
  const [link, setLink] = useState<Preview>();
  const create = useAction((api) => api.createPreview(sessionId, { port }), {
    onSuccess(preview) {
      setLink(preview);
      window.open(preview.url, '_blank', 'noreferrer');
    },
  });
  useEffect(() => {
    const expiry = link && setTimeout(() => setLink(undefined), Date.parse(link.expires_at) - Date.now());
    return () => clearTimeout(expiry);
  }, [link]);

  const look = {
    size: 'compact-xs',
    variant: 'default',
    rightSection: <ExternalLink size={12} />,
    'aria-label': `Open port ${port}`,
    children: 'Open',
  };
  if (!link) return <Button {...look} loading={create.isPending} onClick={() => create.mutate()} />;
  return (
    <>
      <Button {...look} component="a" href={link.url} target="_blank" rel="noreferrer" />
      <CopyIcon value={link.url} label="Copy the link. Anyone who has it can use this port." />
    </>
  );
}
