import { z } from 'zod';

const MAX_ARGUMENT_CHARS = 4096;

/** Models send null, or an empty string, for a field that they mean to leave out. */
export const optional = <T>(field: z.ZodType<T>) =>
  z.preprocess((value) => (value === null || value === '' ? undefined : value), field.optional()).optional();

/** Models also send numbers, booleans and lists as JSON text. */
export const quotable = <T>(field: z.ZodType<T>) =>
  z.preprocess((value): unknown => {
    if (typeof value !== 'string') return value;
    try {
      return JSON.parse(value.toLowerCase());
    } catch {
      return value;
    }
  }, field);

export const flag = optional(quotable(z.boolean()));
export const count = optional(quotable(z.int().min(0)));
export const milliseconds = optional(quotable(z.number().min(0)));

export const withoutNul = z.string().refine((text) => !text.includes('\0'), 'must not contain a NUL character');

/** Text that becomes one argument of a program. */
export const argument = withoutNul.min(1).max(MAX_ARGUMENT_CHARS);

/** Expanding `~` would reach another file than the one that the policy judged. */
export const path = argument.refine(
  (text) => !/^~(\/|$)/.test(text),
  '"~" is not expanded here. In the sandbox, write /home/agent instead',
);

export const FILE_PATH = { type: 'string', description: 'Absolute, or relative to the working directory.' };
