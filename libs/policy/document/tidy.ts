import { z } from 'zod';
import { isObject, shorten } from '#protocol';
import { nearest, type Location, type Remark } from './problem.ts';

const BOOLEANS = new Map([
  ...['true', 'yes', 'on'].map((word) => [word, true] as const),
  ...['false', 'no', 'off'].map((word) => [word, false] as const),
]);
export const MAX_PROBLEMS = 50;

/** Left empty, these would widen their rule or the policy without a word. */
const MUST_HAVE_VALUE = new Set(['default', 'tool', 'command', 'path', 'host', 'agent']);

function tidyObject(schema: z.ZodObject, value: Record<string, unknown>, at: Location, remarks: Remark[]): unknown {
  const fields = new Map<string, z.core.$ZodType>(Object.entries(schema.shape));
  const clean: Record<string, unknown> = {};
  for (const [key, item] of Object.entries(value)) {
    if (remarks.length >= MAX_PROBLEMS) break;
    const field = fields.get(key);
    const complain = (message: string): void => void remarks.push({ at: [...at, key], message });
    if (!field) complain(`Unknown key "${shorten(key, 60)}". Did you mean "${nearest(key, [...fields.keys()])}"?`);
    else if (item !== null) clean[key] = tidy(field, item, [...at, key], remarks);
    else if (MUST_HAVE_VALUE.has(key)) complain(`"${key}" has no value. Give it one, or remove the key.`);
  }
  return clean;
}

/** Brings what people write into the schema's form, and notes unknown keys. What it cannot mend is left to the schema. */
export function tidy(schema: z.core.$ZodType, value: unknown, at: Location, remarks: Remark[]): unknown {
  if (schema instanceof z.ZodOptional) return tidy(schema.unwrap(), value, at, remarks);
  if (schema instanceof z.ZodObject) return isObject(value) ? tidyObject(schema, value, at, remarks) : value;
  if (schema instanceof z.ZodArray) {
    const items: unknown[] = Array.isArray(value) ? value : [value];
    return items.map((item, index) => tidy(schema.element, item, [...at, index], remarks));
  }
  if (typeof value !== 'string') return value;
  const text = value.trim();
  if (schema instanceof z.ZodEnum) return text.toLowerCase().replaceAll(/[ -]/g, '_');
  if (schema instanceof z.ZodBoolean) return BOOLEANS.get(text.toLowerCase()) ?? value;
  if (schema instanceof z.ZodNumber) return /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(text) ? Number(text) : value;
  return text;
}
