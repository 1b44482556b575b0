import { Button, Stack, Text } from '@mantine/core';
import { SecretOnce } from '../components/copy.tsx';
import { VisibleText } from '../text/visible-text.tsx';
import { Dialog, type useDialog } from './form.tsx';

export interface OneTimeSecret {
  title: string;
  label: string;
  value: string;
  /** Tells the user what to do with the secret. */
  advice: string;
}

export function SecretDialog({ of }: { of: ReturnType<typeof useDialog<OneTimeSecret>> }) {
  if (!of.subject) return null;
  const { title, label, value, advice } = of.subject;
  return (
    <Dialog of={of} title={title} size="lg">
      <Stack>
        <Text>
          <VisibleText text={advice} />
        </Text>
        <SecretOnce label={label} value={value} />
        <Button ml="auto" onClick={of.close}>
          Done
        </Button>
      </Stack>
    </Dialog>
  );
}
