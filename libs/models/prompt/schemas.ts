// Adapts a tool's schema to what a provider accepts. The result may be looser, so inputs are checked against the original.
import { at, isObject, resolveJsonPointer, type ProviderType } from '#protocol';
import { hasType, isValidFor, isWellFormed, MAX_DEPTH } from './schema-keywords.ts';

type Schema = Record<string, unknown>;

const MAX_VALUES = 4000;
const MAX_CHARS = 100_000;
/** A limit on the keywords and items that are read. Dropped ones count too, and count again for each reference to them. */
const MAX_READ = 200_000;
const COMBINATORS = ['anyOf', 'oneOf', 'allOf'] as const;
const NOT_AT_THE_ROOT = [...COMBINATORS, '$ref', 'not', 'enum', 'const'];
const PLAIN_KEYWORDS = (
  'type description default enum const required format pattern minLength maxLength minItems maxItems ' +
  'minimum maximum exclusiveMinimum exclusiveMaximum multipleOf'
).split(' ');
const ANTHROPIC_KEY = /^[\w.-]{1,64}$/;

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const entriesOf = (value: unknown): [string, unknown][] => (isObject(value) ? Object.entries(value) : []);
const textsOf = (value: unknown): string[] => listOf(value).filter((item) => typeof item === 'string');

class TooLarge extends Error {}

/** Translates the keywords of older drafts and OpenAPI to today's, and moves an unportable pattern into the description. */
function modernised(given: Schema): Schema {
  const { type, nullable, minimum, maximum, pattern, description, required } = given;
  const result = { ...given };
  if (given.exclusiveMinimum === true) Object.assign(result, { exclusiveMinimum: minimum, minimum: undefined });
  if (given.exclusiveMaximum === true) Object.assign(result, { exclusiveMaximum: maximum, maximum: undefined });
  if (nullable === true && typeof type === 'string' && type !== 'null') result.type = [type, 'null'];
  if (typeof pattern === 'string' && !isValidFor('pattern', pattern))
    result.description = textsOf([description, `Matches ${pattern}`]).join(' ');
  const flagged = entriesOf(given.properties).flatMap(([name, form]) => (at(form, 'required') === true ? name : []));
  const names = [...new Set([...textsOf(required), ...flagged])];
  return { ...result, required: names.length > 0 ? names : undefined };
}

/** Rewrites a schema in the keywords that all providers know, with every reference written out. */
class Rewriter {
  #values = 0;
  #chars = 0;
  #read = 0;

  constructor(
    private readonly root: Schema,
    private readonly type: ProviderType,
  ) {}

  rewrite(given: unknown, within: readonly unknown[] = []): Schema {
    if (++this.#values > MAX_VALUES || within.length > MAX_DEPTH) throw new TooLarge();
    if (!isObject(given)) return {};
    for (const value of Object.values(given))
      this.#read += 1 + (typeof value === 'string' || Array.isArray(value) ? value.length : 0);
    if (this.#read > MAX_READ) throw new TooLarge();
    // A recursive schema is cut off where it first refers to itself.
    if (within.includes(given)) return hasType(given, 'object') ? { type: 'object' } : {};
    const inner = (value: unknown): Schema => this.rewrite(value, [...within, given]);
    const result: Schema = {
      ...(typeof given.$ref === 'string' && inner(resolveJsonPointer(this.root, given.$ref))),
      ...this.#plain(modernised(given)),
    };
    if (isObject(given.properties)) {
      const own = entriesOf(given.properties).map(([name, value]) => [this.#counted(name), inner(value)]);
      result.properties = Object.fromEntries([...entriesOf(result.properties), ...own]);
    }
    const { additionalProperties: others, items } = given;
    if (others !== undefined && !given.patternProperties)
      result.additionalProperties = typeof others === 'boolean' ? others : inner(others);
    const tuple = [...listOf(given.prefixItems), ...listOf(items)];
    if (tuple.length > 0) result.items = { anyOf: [...tuple, ...(isObject(items) ? [items] : [])].map(inner) };
    else if (items !== undefined) result.items = inner(items);
    if (hasType(result, 'array')) result.items ??= {};
    for (const keyword of COMBINATORS)
      if (listOf(given[keyword]).length > 0) result[keyword] = listOf(given[keyword]).map(inner);
    return this.type === 'google' ? forGemini(result) : this.type === 'llama_cpp' ? forGrammar(result) : result;
  }

  #plain(given: Schema): Schema {
    const kept = PLAIN_KEYWORDS.filter((keyword) => keyword in given && isValidFor(keyword, given[keyword]));
    return Object.fromEntries(kept.map((keyword) => [keyword, this.#counted(given[keyword])]));
  }

  #counted<T>(value: T): T {
    this.#values += 1 + listOf(value).length;
    this.#chars += JSON.stringify(value).length;
    if (this.#chars > MAX_CHARS || this.#values > MAX_VALUES) throw new TooLarge();
    return value;
  }
}

/** Merges the branches of a schema into one object that accepts whatever any branch accepts. */
function merged({ anyOf, oneOf, allOf, ...own }: Schema): Schema {
  const branches = (list: unknown): Schema[] => listOf(list).filter(isObject).map(merged);
  const choices = [...branches(anyOf), ...branches(oneOf)];
  const parts = [own, ...branches(allOf)];
  const forms = new Map<string, Map<string, unknown>>();
  for (const [name, form] of [...parts, ...choices].flatMap(({ properties }) => entriesOf(properties)))
    forms.set(name, (forms.get(name) ?? new Map<string, unknown>()).set(JSON.stringify(form), form));
  const properties = [...forms].map(([name, all]) => [
    name,
    all.size > 1 ? { anyOf: [...all.values()] } : [...all.values()][0],
  ]);
  const needs = choices.map(({ required }) => listOf(required));
  const inEvery = (needs[0] ?? []).filter((name) => needs.every((names) => names.includes(name)));
  const required = [...new Set([...parts.flatMap((part) => listOf(part.required)), ...inEvery])];
  const differ = needs.some((names) => names.length > inEvery.length);
  const hint =
    differ && `Give one of these sets of arguments: ${needs.map((names) => `{${names.join(', ')}}`).join(' or ')}.`;
  const description = [own.description, hint].filter(Boolean).join(' ');
  return {
    type: 'object',
    properties: Object.fromEntries(properties),
    ...(required.length > 0 && { required }),
    ...(description && { description }),
  };
}

/** Gemini takes a subset of OpenAPI: enums of strings, anyOf alone among the combinators, and no required name that is not defined. */
function forGemini({ enum: listed, const: only, format, oneOf, allOf, required, ...rest }: Schema): Schema {
  const [part, ...more] = listOf(allOf).filter(isObject);
  const hasProperties = [rest, part, ...more].some((each) => each?.properties);
  if (part && hasProperties) return forGemini(merged({ ...rest, required, allOf }));
  const result = { ...part, ...rest };
  if (oneOf) result.anyOf ??= oneOf;
  // Gemini cannot fill in an object whose fields are not named, so such a branch is dropped if a string is allowed too.
  const forms = listOf(result.anyOf).filter((form) => at(form, 'type') !== 'object' || at(form, 'properties'));
  if (forms.some((form) => at(form, 'type') === 'string')) result.anyOf = forms;
  const values = only === undefined ? listOf(listed) : [only];
  const texts = values.length > 0 && values.every((value) => typeof value === 'string');
  if (texts) Object.assign(result, { type: 'string', enum: values });
  else if (values.length > 0)
    result.description = [result.description, `One of ${JSON.stringify(values)}.`].join(' ').trim();
  if (format === 'date-time') result.format = format;
  const defined = listOf(required).filter((name) => Object.hasOwn(result.properties ?? {}, String(name)));
  return defined.length > 0 ? { ...result, required: defined } : result;
}

/** llama.cpp makes a grammar of a schema. It refuses most patterns, and a high bound makes the grammar too large. */
function forGrammar({ pattern, maxLength: _length, maxItems: _items, ...rest }: Schema): Schema {
  if (typeof pattern !== 'string') return rest;
  return { ...rest, description: textsOf([rest.description, `Matches ${pattern}`]).join(' ') };
}

export function adaptSchema(schema: Schema, type: ProviderType): { schema: Schema } | { problem: string } {
  const isPlain = (root: Schema): boolean =>
    root.type === 'object' && !NOT_AT_THE_ROOT.some((keyword) => keyword in root);
  let adapted = schema;
  if (type === 'google' || type === 'llama_cpp' || !isPlain(schema) || !isWellFormed(schema)) {
    try {
      adapted = new Rewriter(schema, type).rewrite(schema);
    } catch (error) {
      if (error instanceof TooLarge) return { problem: `its schema is too large when written out for the provider` };
      throw error;
    }
    if (!isPlain(adapted)) adapted = merged(adapted);
  }
  const [refused] =
    entriesOf(adapted.properties).find(([name]) => type === 'anthropic' && !ANTHROPIC_KEY.test(name)) ?? [];
  if (refused !== undefined) return { problem: `the provider takes no argument named ${JSON.stringify(refused)}` };
  return { schema: { ...adapted, properties: adapted.properties ?? {} } };
}
