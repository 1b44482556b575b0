import { Badge, Button } from '@mantine/core';
import { useState, type ReactNode } from 'react';
import { ConfirmButton } from '../components/confirm.tsx';
import { SmallButton } from '../components/controls.tsx';
import { Row } from '../components/rows.tsx';
import { Changes } from './changes.tsx';

interface VersionRowProps {
  version: number;
  current: boolean;
  detail: ReactNode;
  text: string;
  /** The text of the version before it, if that is loaded. */
  before: string | undefined;
  /** Makes this version the draft. */
  onRestore?: () => void;
  /** Whether restoring would replace unsaved changes. */
  dirty: boolean;
}

export function VersionRow({ version, current, detail, text, before, onRestore, dirty }: VersionRowProps) {
  const [opened, setOpened] = useState(current);
  const comparable = before !== undefined || version === 1;
  const restore = (go: () => void) =>
    dirty ? (
      <ConfirmButton
        verb="Replace"
        noun="draft"
        name="your draft"
        label="Restore"
        variant="default"
        onConfirm={() => Promise.resolve(go())}
      >
        Version {version} becomes the draft, in place of your unsaved changes.
      </ConfirmButton>
    ) : (
      <SmallButton onClick={go}>Restore</SmallButton>
    );
  return (
    <Row
      title={`Version ${version}`}
      badges={current && <Badge>Current</Badge>}
      detail={detail}
      actions={
        <>
          {comparable && (
            <Button size="xs" variant="subtle" color="gray" aria-expanded={opened} onClick={() => setOpened(!opened)}>
              {opened ? 'Hide changes' : 'Show changes'}
            </Button>
          )}
          {!current && onRestore && restore(onRestore)}
        </>
      }
    >
      {opened && comparable && <Changes before={before ?? ''} after={text} />}
    </Row>
  );
}
