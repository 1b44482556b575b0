import { Button, Stack, type ButtonProps, type StackProps } from '@mantine/core';
import { useRef, useState, type ReactNode, type SubmitEvent } from 'react';
import { ErrorNotice } from '../components/error-notice.tsx';

export type ReadField = (name: string) => string;

export function useSubmit(send: (field: ReadField) => Promise<unknown>) {
  const [{ busy, error }, setState] = useState<{ busy: boolean; error?: unknown }>({ busy: false });
  const sending = useRef(false);
  const onSubmit = (event: SubmitEvent<HTMLElement>): void => {
    event.preventDefault();
    if (sending.current) return;
    sending.current = true;
    const fields = new FormData(event.target);
    setState({ busy: true });
    send((name) => {
      const value = fields.get(name);
      return typeof value === 'string' ? value : '';
    })
      .finally(() => (sending.current = false))
      .then(
        () => setState({ busy: false }),
        (failure: unknown) => setState({ busy: false, error: failure }),
      );
  };
  return { onSubmit, busy, error };
}

interface UncontrolledFormProps extends Pick<StackProps, 'gap' | 'children'> {
  submit: string;
  send: (field: ReadField) => Promise<unknown>;
  button?: ButtonProps;
  footer?: ReactNode;
}

/** A form that leaves its values to the browser, so that a password manager can fill them. */
export function UncontrolledForm({ submit, send, button, footer, gap, children }: UncontrolledFormProps) {
  const { onSubmit, busy, error } = useSubmit(send);
  return (
    <Stack component="form" gap={gap} onSubmit={onSubmit}>
      {children}
      <ErrorNotice error={error} />
      <Button type="submit" loading={busy} {...button}>
        {submit}
      </Button>
      {footer}
    </Stack>
  );
}
