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
/** A model is asked for a whole number, but a fraction is accepted. */
export const milliseconds = optional(quotable(z.number().min(0).meta({ type: 'integer' })));

export const withoutNul = z.string().refine((text) => !text.includes('\0'), 'must not contain a NUL character');

/** Text that becomes one argument of a program. */
export const argument = withoutNul.min(1).max(MAX_ARGUMENT_CHARS);

/** `~` is refused, because expanding it would reach a different file from the one that the policy judged. */
export const path = argument.refine(
  (text) => !/^~(\/|$)/.test(text),
  '"~" is not expanded here. In the sandbox, write /home/agent instead',
);

export const filePath = path.describe('Absolute, or relative to the working directory.');

/** Marks a field that a tool accepts, since models know it from other agents' tools, but does not offer. */
export const unlisted = <Field extends z.ZodType>(field: Field): Field => field.meta({ unlisted: true });

type JsonSchema = z.core.JSONSchema.JSONSchema;

/** Keeps only the keywords that every provider accepts. Of a union, only the first alternative is offered. */
function simplify(schema: JsonSchema): JsonSchema {
  const { type, description, enum: values, items, properties, required } = { ...schema.anyOf?.[0], ...schema };
  const listed = Object.entries((properties ?? {}) as Record<string, JsonSchema>).filter(([, it]) => !it['unlisted']);
  return {
    type,
    ...(description && { description }),
    ...(values && { enum: values }),
    ...(items && { items: simplify(items as JsonSchema) }),
    ...(properties && { properties: Object.fromEntries(listed.map(([name, field]) => [name, simplify(field)])) }),
    ...(required && { required }),
  };
}

/** The JSON schema that a model is offered. It describes the parsed input, and so none of the lenient spellings. */
export const offeredSchema = (input: z.ZodType): JsonSchema => simplify(z.toJSONSchema(input, { io: 'output' }));
