// What JSON Schema 2020-12 allows as the value of each keyword. A provider refuses the whole request over one schema
// that breaks these rules, although the tool's own server may be content with it.
import { isObject, resolveJsonPointer } from '#protocol';

type Schema = Record<string, unknown>;
type Test = (value: unknown) => boolean;

export const MAX_DEPTH = 40;

const TYPES = new Set<unknown>(['string', 'number', 'integer', 'boolean', 'array', 'object', 'null']);

const isText: Test = (value) => typeof value === 'string';
const isNumber: Test = (value) => typeof value === 'number';
const isSetOf = (value: unknown, test: Test): value is unknown[] =>
  Array.isArray(value) && value.every(test) && new Set(value).size === value.length;
const isMapOf = (value: unknown, test: Test): boolean => isObject(value) && Object.values(value).every(test);
const isNames: Test = (value) => isSetOf(value, isText);

/** Providers use different engines, so a pattern must be roughly valid in both JavaScript and Python. */
function isPortablePattern(value: unknown): boolean {
  if (typeof value !== 'string' || /\\[pPk]|\\u\{|\(\?<[^=!]/.test(value)) return false;
  try {
    return Boolean(new RegExp(value, 'u'));
  } catch {
    return false;
  }
}

const each = <T>(keywords: string, test: T): [string, T][] => keywords.split(' ').map((keyword) => [keyword, test]);

/** The keywords whose values hold no schema. */
const VALUES = new Map<string, Test>([
  ...each('title description format $comment contentEncoding contentMediaType', isText),
  ...each('minimum maximum exclusiveMinimum exclusiveMaximum', isNumber),
  ...each<Test>(
    'minLength maxLength minItems maxItems minProperties maxProperties minContains maxContains',
    (value) => Number.isInteger(value) && Number(value) >= 0,
  ),
  ...each<Test>('uniqueItems deprecated readOnly writeOnly', (value) => typeof value === 'boolean'),
  ...each<Test>('$anchor $dynamicAnchor $dynamicRef $recursiveAnchor $recursiveRef $vocabulary', () => false),
  ['type', (value) => TYPES.has(value) || (isSetOf(value, (name) => TYPES.has(name)) && value.length > 0)],
  ['enum', (value) => Array.isArray(value) && value.length > 0],
  ['examples', Array.isArray],
  ['multipleOf', (value) => isNumber(value) && Number(value) > 0],
  ['pattern', isPortablePattern],
  ['required', isNames],
  ['dependentRequired', (value) => isMapOf(value, isNames)],
  ['$id', (value) => typeof value === 'string' && !value.includes('#')],
  ['$schema', (value) => typeof value === 'string' && /draft-07|2019-09|2020-12/.test(value)],
]);

/** The keywords whose values hold schemas, which `isSchema` judges. */
const CONTAINERS = new Map<string, (value: unknown, isSchema: Test) => boolean>([
  ...each(
    'items additionalProperties unevaluatedItems unevaluatedProperties contains propertyNames not if then else contentSchema',
    (value: unknown, isSchema: Test) => isSchema(value),
  ),
  ...each('properties $defs definitions dependentSchemas', isMapOf),
  ...each(
    'allOf anyOf oneOf prefixItems',
    (value: unknown, isSchema: Test) => Array.isArray(value) && value.length > 0 && value.every(isSchema),
  ),
  [
    'patternProperties',
    (value, isSchema) => isMapOf(value, isSchema) && Object.keys(value as Schema).every(isPortablePattern),
  ],
  ['dependencies', (value, isSchema) => isMapOf(value, (entry) => isNames(entry) || isSchema(entry))],
]);

export const isValidFor = (keyword: string, value: unknown): boolean => VALUES.get(keyword)?.(value) ?? true;

export const hasType = ({ type }: Schema, name: string): boolean => [type].flat().includes(name);

export function isWellFormed(root: Schema): boolean {
  const isSchema = (schema: unknown, depth: number): boolean => {
    if (!isObject(schema)) return typeof schema === 'boolean';
    // OpenAI refuses an array without `items`.
    if (depth > MAX_DEPTH || (hasType(schema, 'array') && !isObject(schema.items))) return false;
    return Object.entries(schema).every(([keyword, value]) => {
      if (keyword === '$ref') return typeof value === 'string' && isObject(resolveJsonPointer(root, value));
      return CONTAINERS.get(keyword)?.(value, (inner) => isSchema(inner, depth + 1)) ?? isValidFor(keyword, value);
    });
  };
  return isSchema(root, 0);
}
