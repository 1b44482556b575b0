import { Button, Group, Modal, Stack, type ModalProps } from '@mantine/core';
import { useEffect, useId, useMemo, useRef, useState, type ChangeEvent, type ReactNode, type RefObject } from 'react';
import { messageOf } from '#protocol';
import { ErrorNotice } from '../components/error-notice.tsx';
import { askBeforeLosing, DialogContext, useUnsaved } from '../data/unsaved.ts';
import { ConflictCard, type EditConflict } from '../editing/conflict.tsx';
import { escapeHidden } from '../text/hidden-characters.ts';
import { splitByField, type FieldErrors } from './field-errors.ts';

type TextChange = ChangeEvent<HTMLInputElement | HTMLTextAreaElement>;

/** Props for a field with a name, an address or code, which the browser must neither complete nor correct. */
export const VERBATIM = { autoComplete: 'off', autoCapitalize: 'off', spellCheck: false };

/** For each error, its messages at fields that have been edited since. */
const outdated = new WeakMap<Error, string[]>();

export function fieldErrorsOf(error: unknown, fields: readonly string[]): FieldErrors {
  const { at, rest } = splitByField(error ? escapeHidden(messageOf(error)) : '', fields);
  const gone = error instanceof Error ? outdated.get(error) : undefined;
  return { at: Object.fromEntries(Object.entries(at).filter(([, message = '']) => !gone?.includes(message))), rest };
}

/** Takes the message at an edited field out of the error. The edit itself must make the form render again. */
export function dismissErrorAt(input: EventTarget | null, error: unknown): void {
  if (!(input instanceof Element && error instanceof Error)) return;
  const shown = input.closest('.mantine-InputWrapper-root')?.querySelector(':scope > .mantine-InputWrapper-error');
  if (shown) outdated.set(error, [...(outdated.get(error) ?? []), shown.textContent]);
}

/**
 * Splits an action's error among a form's fields, and returns it with `field(name)`, which gives a text field's props.
 * @param names The text fields. Each has the same name in `values` as in the request.
 * @param otherPaths The paths in the request of any other fields that show errors.
 */
export function bindFields<Name extends string>(
  values: Record<NoInfer<Name>, unknown>,
  change: (name: NoInfer<Name>, value: string) => void,
  error: unknown,
  names: readonly Name[],
  otherPaths: readonly string[] = [],
) {
  const errors = fieldErrorsOf(error, [...names, ...otherPaths]);
  const field = (name: Name) => ({
    value: String(values[name]),
    error: errors.at[name],
    onChange: (event: TextChange) => change(name, event.currentTarget.value),
  });
  return { errors, field };
}

/** The props of a text field, for a field of an entry in a list. */
export function bindEntry<Name extends string>(
  entry: Record<NoInfer<Name>, string>,
  name: Name,
  change: (patch: Partial<Record<NoInfer<Name>, string>>) => void,
) {
  return {
    value: entry[name],
    onChange: (event: TextChange) => change({ [name]: event.currentTarget.value } as Record<Name, string>),
  };
}

export function useValues<Values>(initial: Values) {
  const [values, setValues] = useState(initial);
  const change = <Name extends keyof Values>(name: Name, value: Values[Name]): void =>
    setValues((before) => ({ ...before, [name]: value }));
  return [values, change] as const;
}

/** The props of a controlled field that is a component of its own. */
export interface FieldProps<Value> {
  value: Value;
  error: string | undefined;
  onChange: (value: Value) => void;
}

/** How a form in a dialog ends. */
export interface FormCallbacks<Saved> {
  onSaved: (saved: Saved) => void;
  onCancel: () => void;
}

interface FormProps {
  /** The result of `useAction`, or of `useEdit` if the form changes something that exists. */
  action: {
    mutate: () => void;
    isPending: boolean;
    isSuccess?: boolean;
    dirty?: boolean;
    error: unknown;
    conflict?: EditConflict;
    reset?: () => void;
  };
  /** Without this, the action's whole error is shown below the fields. */
  errors?: FieldErrors;
  submit: string;
  disabled?: boolean;
  /** False if the screen keeps the values itself, and has a `LeaveGuard`. */
  guarded?: boolean;
  cancel?: string;
  onCancel?: () => void;
  children?: ReactNode;
}

/** Moves the focus to the first field that shows the error. Returns false if none does, as when its field is hidden. */
export function useErrorAtField(form: RefObject<HTMLElement | null>, error: unknown): boolean {
  const [unplaced, setUnplaced] = useState<unknown>();
  useEffect(() => {
    if (!error) return;
    form.current?.querySelector<HTMLElement>('[aria-invalid=true]')?.focus();
    // oxlint-disable-next-line react/set-state-in-effect -- Only the rendered form can tell whether a field shows it.
    if (!form.current?.querySelector('.mantine-InputWrapper-error')) setUnplaced(error);
  }, [form, error]);
  return unplaced !== error;
}

export function Form({ action, errors, submit, disabled, guarded = true, cancel, onCancel, children }: FormProps) {
  const form = useRef<HTMLFormElement>(null);
  const isAtField = useErrorAtField(form, action.error);
  const [touched, setTouched] = useState(false);
  const [saved, setSaved] = useState(false);
  if (saved !== Boolean(action.isSuccess)) {
    setSaved(!saved);
    if (!saved) setTouched(false);
  }
  // A form navigates when it succeeds, before it renders again. So while it is being sent, any path is allowed.
  useUnsaved(guarded && touched && action.dirty !== false, { within: action.isPending ? '' : undefined });
  const whole = fieldErrorsOf(action.error, []).rest;
  const edited = (input: EventTarget | null): void => {
    dismissErrorAt(input, action.error);
    if (action.isSuccess) action.reset?.();
    setTouched(true);
  };
  return (
    <form
      ref={form}
      onChange={({ target }) => edited(target)}
      // Choosing from a list of options fires no change event. The list is drawn apart from its field, which keeps the focus.
      onClickCapture={({ target }) =>
        target instanceof Element && target.closest('[role=option]') && edited(document.activeElement)
      }
      onSubmit={(event) => {
        event.preventDefault();
        // A form that has succeeded can still get an Enter while its dialog fades.
        if (!action.isPending && !action.isSuccess && !action.conflict) action.mutate();
      }}
    >
      <Stack>
        {children}
        {action.conflict && <ConflictCard {...action.conflict} />}
        <ErrorNotice error={errors && (isAtField || !action.error) ? errors.rest : whole} cause={action.error} />
        <Group justify="flex-end" gap="xs">
          {onCancel && (
            <Button variant="default" onClick={onCancel}>
              {cancel ?? 'Cancel'}
            </Button>
          )}
          <Button type="submit" loading={action.isPending} disabled={Boolean(disabled) || Boolean(action.conflict)}>
            {submit}
          </Button>
        </Group>
      </Stack>
    </form>
  );
}

/** The state of a dialog. Its `subject` stays set after closing, so that the content remains while the dialog fades. */
export function useDialog<Subject = void>() {
  const [state, setState] = useState<{ opened: boolean; subject?: Subject }>({ opened: false });
  return {
    ...state,
    open: (subject: Subject): void => setState({ opened: true, subject }),
    close: (): void => setState((before) => ({ ...before, opened: false })),
  };
}

interface DialogProps extends Pick<ModalProps, 'size' | 'children'> {
  of: { opened: boolean; close: () => void };
  title: string;
}

/** A modal that asks before Esc or its close button loses what was typed, or a secret that is shown only once. */
export function Dialog({ of, title, children, ...modal }: DialogProps) {
  const id = useId();
  const { opened } = of;
  const context = useMemo(() => ({ id, opened }), [id, opened]);
  const close = async (): Promise<void> => {
    if (await askBeforeLosing(({ dialog }) => dialog === id, 'Close')) of.close();
  };
  return (
    <Modal {...modal} opened={opened} onClose={() => void close()} title={escapeHidden(title)}>
      <DialogContext value={context}>{children}</DialogContext>
    </Modal>
  );
}
