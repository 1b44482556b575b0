import { useState } from 'react';
import type { Client } from '#client';
import { at } from '#protocol';
import { conflictIn, useAction, type ActionOptions } from '../data/queries.ts';
import type { EditConflict } from '../editing/conflict.tsx';
import { changesOf, toLines, mergeValues } from '../editing/merge-values.ts';

interface EditOptions<Saved, Values, Body, Reply> extends ActionOptions<Reply> {
  /** Undefined in a form that creates. */
  saved: Saved;
  /** The fields of `saved` that the form shows. `updated_at` stands for secrets, which are never read back. */
  shown: (keyof NonNullable<Saved> & string)[];
  valuesOf: (saved: Saved) => Values;
  /** Values that the form opens with, in place of the saved ones. */
  draft?: Values;
  /** The request that would set every field. */
  bodyOf: (values: Values) => Body;
  /** See `changesOf` and `mergeValues`. */
  nested?: string[];
  lists?: (keyof Values & string)[];
  create?: (api: Client, body: Body, values: Values) => Promise<Reply>;
  update: (
    api: Client,
    id: string,
    patch: Partial<Body> & { expected: Record<string, unknown> },
    values: Values,
  ) => Promise<Reply>;
}

/**
 * Holds the values and the save action of a form that edits a resource. The action sends only the changed fields, and
 * fails if someone else has changed a field that the form shows. Then the values stay, and `Form` shows the conflict.
 */
export function useEdit<Saved extends { id: string } | undefined, Values extends object, Body extends object, Reply>(
  options: EditOptions<Saved, Values, Body, Reply>,
) {
  const { saved, shown, valuesOf, draft, bodyOf, nested, lists, create, update } = options;
  // The form follows the saved version until the first edit.
  const [kept, keep] = useState<{ values: Values; base: Saved } | undefined>(draft && { values: draft, base: saved });
  const { values, base } = kept ?? { values: valuesOf(saved), base: saved };
  const pick = (from: Saved, fields: typeof shown) =>
    Object.fromEntries(fields.map((name) => [name, at(from, name) ?? null]));

  const action = useAction(
    async (api) => {
      keep({ values, base });
      const body = bodyOf(values);
      if (base) {
        const changes = changesOf(bodyOf(valuesOf(base)), body, nested);
        return update(api, base.id, { ...changes, expected: pick(base, shown) }, values);
      }
      if (!create) throw new Error('This form has nothing to edit');
      return create(api, body, values);
    },
    { ...options, inline: true },
  );

  function conflictWith(current: Saved): EditConflict {
    const merged = mergeValues(valuesOf(base), valuesOf(current), values, lists);
    const visible = shown.filter((name) => name !== 'updated_at');
    const textOf = (version: Saved): string => [...toLines(pick(version, visible)), ''].join('\n');
    const goOnWith = (next: Values) => (): void => {
      action.reset();
      keep({ values: next, base: current });
    };
    return {
      title: 'This was changed while you were editing',
      before: textOf(base),
      after: textOf(current),
      clashes: merged.clashes,
      onMerge: goOnWith(merged.values),
      onDiscard: goOnWith(valuesOf(current)),
    };
  }

  function change<Name extends keyof Values>(name: Name, value: Values[Name]): void {
    if (action.isSuccess) action.reset();
    keep((before) => ({ base: before?.base ?? base, values: { ...(before?.values ?? values), [name]: value } }));
  }

  // With a conflict, the gateway sends the current resource in its usual shape.
  const current = conflictIn(action.error) as Saved;
  const save = {
    ...action,
    error: current ? null : action.error,
    conflict: current && conflictWith(current),
    dirty: JSON.stringify(values) !== JSON.stringify(valuesOf(base)),
    /** Makes the form follow the saved version again, for a form that stays open after saving. */
    follow: (): void => keep(undefined),
  };
  return [values, change, save] as const;
}
