import { Button, Stack, type ButtonProps, type StackProps } from '@mantine/core';
import {
  Children,
  cloneElement,
  isValidElement,
  use,
  useRef,
  useState,
  type ReactElement,
  type ReactNode,
  type SubmitEvent,
} from 'react';
import { ErrorNotice } from '../components/error-notice.tsx';
import { DialogContext, useUnsaved } from '../data/unsaved.ts';
import { dismissErrorAt, fieldErrorsOf, useErrorAtField } from './form.tsx';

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

const isField = (child: ReactNode): child is ReactElement<{ name: string; error?: string }> =>
  isValidElement<{ name?: unknown }>(child) && typeof child.props.name === 'string';

/**
 * A form that leaves its values to the browser, so that a password manager can fill them. A child whose `name` is a
 * path in the request gets that path's error.
 */
export function UncontrolledForm({ submit, send, button, footer, gap, children }: UncontrolledFormProps) {
  const { onSubmit, busy, error } = useSubmit(send);
  const form = useRef<HTMLFormElement>(null);
  const [edits, setEdits] = useState(0);
  // Outside a dialog this is a sign-in, which the browser may have filled by itself.
  const inDialog = use(DialogContext).id !== undefined;
  useUnsaved(inDialog && edits > 0, { within: busy ? '' : undefined });
  const parts = Children.toArray(children);
  const errors = fieldErrorsOf(
    error,
    parts.filter(isField).map(({ props }) => props.name),
  );
  useErrorAtField(form, error);
  return (
    <form
      ref={form}
      onSubmit={onSubmit}
      onChange={({ target }) => {
        dismissErrorAt(target, error);
        setEdits(edits + 1);
      }}
    >
      <Stack gap={gap}>
        {parts.map((part) => (isField(part) ? cloneElement(part, { error: errors.at[part.props.name] }) : part))}
        <ErrorNotice error={errors.rest} cause={error} />
        <Button type="submit" loading={busy} {...button}>
          {submit}
        </Button>
        {footer}
      </Stack>
    </form>
  );
}
