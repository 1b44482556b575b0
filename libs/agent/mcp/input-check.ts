// Checks a call's input against an MCP server's JSON Schema, and reports only what every validator would reject. The
// rest is left to the server: patterns, formats, multiples, conditions, references that do not resolve, and keywords
// that are unknown or malformed. That also keeps the check quick enough to run in the gate.
import { isDeepStrictEqual } from 'node:util';
import { at, isObject, listAt, parseJson, resolveJsonPointer, shorten } from '#protocol';

type Schema = Record<string, unknown>;

/** The check blocks the worker's one thread, so it gives up after a few milliseconds' worth of steps. */
const MAX_STEPS = 10_000;
const MAX_DEPTH = 200;
const MAX_SHOWN = 5;
/** Reading this many characters counts as one step. */
const CHARS_A_STEP = 100;

const TYPES = new Map<unknown, { name: string; has: (value: unknown) => boolean }>([
  ['string', { name: 'a string', has: (value) => typeof value === 'string' }],
  ['number', { name: 'a number', has: (value) => typeof value === 'number' }],
  ['integer', { name: 'a whole number', has: Number.isInteger }],
  ['boolean', { name: 'true or false', has: (value) => typeof value === 'boolean' }],
  ['array', { name: 'a list', has: Array.isArray }],
  ['object', { name: 'an object', has: isObject }],
  ['null', { name: 'null', has: (value) => value === null }],
]);

interface Position {
  path: string;
  depth: number;
  /** What references are relative to. Undefined within a schema that has an id, where drafts differ on that. */
  root: Schema | undefined;
  /** Other schemas describe the same object, so a field that this one does not know may belong to one of them. */
  shared: boolean;
}

class OutOfSteps extends Error {}

const numberOr = (value: unknown, otherwise: number): number => (typeof value === 'number' ? value : otherwise);
const takesNull = (schema: Schema): boolean =>
  schema.nullable === true || schema['x-nullable'] === true || schema.default === null;

function rangeProblem(schema: Schema, value: number): string | null {
  const [least, most] = [numberOr(schema.minimum, -Infinity), numberOr(schema.maximum, Infinity)];
  // Up to draft 4, these two are flags on the other bounds.
  const above = schema.exclusiveMinimum === true ? least : numberOr(schema.exclusiveMinimum, -Infinity);
  const below = schema.exclusiveMaximum === true ? most : numberOr(schema.exclusiveMaximum, Infinity);
  if (value <= above) return `must be more than ${above}`;
  if (value >= below) return `must be less than ${below}`;
  if (value < least) return `must be at least ${least}`;
  return value > most ? `must be at most ${most}` : null;
}

function sizeProblem(schema: Schema, value: unknown): string | null {
  const outside = (atMost: number, atLeast: number, min: unknown, max: unknown, unit: string): string | null => {
    if (atMost < numberOr(min, 0)) return `must have at least ${Number(min)} ${unit}`;
    return atLeast > numberOr(max, Infinity) ? `must have at most ${Number(max)} ${unit}` : null;
  };
  if (typeof value === 'number') return rangeProblem(schema, value);
  if (Array.isArray(value)) return outside(value.length, value.length, schema.minItems, schema.maxItems, 'entries');
  if (typeof value !== 'string') return null;
  // Some servers count an emoji as one character, and some as two.
  const codePoints = value.replace(/[\u{10000}-\u{10ffff}]/gu, '.').length;
  return outside(value.length, codePoints, schema.minLength, schema.maxLength, 'characters');
}

class InputCheck {
  #steps = 0;

  problems(schema: unknown, value: unknown, outer: Position): string[] {
    this.#spend(1 + (typeof value === 'string' ? value.length / CHARS_A_STEP : 0));
    if (outer.depth > MAX_DEPTH) throw new OutOfSteps();
    if (!isObject(schema) || (value === null && takesNull(schema))) return [];
    const rebased = schema !== outer.root && typeof (schema.$id ?? schema.id) === 'string';
    const position = { ...outer, depth: outer.depth + 1, root: rebased ? undefined : outer.root };
    // Up to draft 7, whatever stands beside a reference is ignored.
    if (typeof schema.$ref === 'string') return this.problems(this.#resolve(schema.$ref, position), value, position);

    const wrong = (problem: string): string[] => [`${position.path}: ${problem}`];
    const named = [schema.type].flat();
    this.#spend(named.length);
    const types = named.flatMap((name) => TYPES.get(name) ?? []);
    if (types.length > 0 && types.length === named.length && !types.some(({ has }) => has(value))) {
      // Many servers read "5" as 5, and "[1]" as a list.
      const spelt = typeof value === 'string' ? parseJson(value) : undefined;
      const convertible = types.some(({ has }) => has(spelt));
      return convertible ? [] : wrong(`must be ${types.map(({ name }) => name).join(' or ')}`);
    }
    const own = this.#choiceProblem(schema, value) ?? sizeProblem(schema, value);
    if (own) return wrong(own);

    const [parts = [], ...choices] = ['allOf', 'anyOf', 'oneOf'].map((keyword) => listAt(schema, keyword));
    const shared = position.shared || parts.length > 0 || choices.some(({ length }) => length > 0);
    const branch = { ...position, shared: position.shared || 'properties' in schema };
    return [
      ...(isObject(value) ? this.#fields(schema, value, { ...position, shared }) : []),
      ...(Array.isArray(value) ? this.#items(schema, value, position) : []),
      ...parts.flatMap((part) => this.problems(part, value, { ...position, shared })),
      ...choices.flatMap((forms) => this.#forms(forms, value, branch)),
    ].slice(0, MAX_SHOWN);
  }

  #choiceProblem(schema: Schema, value: unknown): string | null {
    const allowed = 'const' in schema ? [schema.const] : listAt(schema, 'enum');
    if (allowed.length === 0) return null;
    const written = JSON.stringify(allowed);
    this.#spend(allowed.length + written.length / CHARS_A_STEP);
    const readings = typeof value === 'string' ? [value, parseJson(value)] : [value];
    const isAllowed = (reading: unknown): boolean =>
      allowed.some((each) => each === reading || (typeof each === 'object' && isDeepStrictEqual(each, reading)));
    if (readings.some(isAllowed)) return null;
    return `must be ${allowed.length > 1 ? 'one of ' : ''}${shorten(written.slice(1, -1), 300)}`;
  }

  /** `oneOf` is read like `anyOf`, since servers often mean that. */
  #forms(forms: unknown[], value: unknown, position: Position): string[] {
    const reasons = new Set<string>();
    for (const form of forms) {
      const [reason] = this.problems(form, value, position);
      if (reason === undefined) return [];
      reasons.add(reason);
    }
    return reasons.size > 0 ? [shorten([...reasons].join(', or '), 500)] : [];
  }

  #fields(schema: Schema, value: Record<string, unknown>, position: Position): string[] {
    const known = isObject(schema.properties) ? schema.properties : {};
    const required = new Set(listAt(schema, 'required').filter((name) => typeof name === 'string'));
    const given = Object.entries(value);
    this.#spend(listAt(schema, 'required').length + given.length);
    const pathOf = (name: string): string => `${position.path}.${shorten(name, 100)}`;
    const missing = [...required].filter(
      (name) => !Object.hasOwn(value, name) && !this.#hasDefault(known[name], position),
    );
    const others = position.shared || 'patternProperties' in schema ? true : schema.additionalProperties;
    return [
      ...missing.map((name) => `${pathOf(name)}: is required`),
      ...given.flatMap(([name, field]) => {
        // Many servers take null for a field that is left out.
        if (field === null && !required.has(name)) return [];
        const inner = { ...position, path: pathOf(name), shared: false };
        if (Object.hasOwn(known, name)) return this.problems(known[name], field, inner);
        // A server might drop a misspelt field in silence, and then do something other than what was approved.
        if (others === false && !required.has(name)) return `${inner.path}: is no field of this tool`;
        return this.problems(others, field, inner);
      }),
    ];
  }

  #items(schema: Schema, value: unknown[], position: Position): string[] {
    this.#spend(value.length);
    const tuple = Array.isArray(schema.items) ? schema.items : listAt(schema, 'prefixItems');
    return value.flatMap((item, index) =>
      this.problems(tuple[index] ?? schema.items, item, {
        ...position,
        path: `${position.path}[${index}]`,
        shared: false,
      }),
    );
  }

  /** Some generators list a field as required although the server fills it in. */
  #hasDefault(field: unknown, position: Position): boolean {
    const reference = at(field, '$ref');
    const forms = [field, typeof reference === 'string' && this.#resolve(reference, position)];
    return forms.some((form) => at(form, 'default') !== undefined);
  }

  #resolve(reference: string, { root }: Position): unknown {
    this.#spend(reference.length / 10);
    return resolveJsonPointer(root, reference);
  }

  #spend(steps: number): void {
    this.#steps += steps;
    if (this.#steps > MAX_STEPS) throw new OutOfSteps();
  }
}

/** Null if nothing is plainly wrong, or if finding out would take too long. */
export function inputProblem(schema: Schema, input: Record<string, unknown>): string | null {
  try {
    const problems = new InputCheck().problems(schema, input, { path: 'input', depth: 0, root: schema, shared: false });
    return problems.length > 0 ? `${problems.join('; ')}.` : null;
  } catch (error) {
    if (error instanceof OutOfSteps) return null;
    throw error;
  }
}
