// Compares two OpenAPI documents as the gateway writes them: with inline schemas, and only the keywords that zod emits.
import { isDeepStrictEqual as same } from 'node:util';

const LOWER = ['minimum', 'exclusiveMinimum', 'minLength', 'minItems', 'minProperties'];
const UPPER = ['maximum', 'exclusiveMaximum', 'maxLength', 'maxItems', 'maxProperties'];
/** For these keywords there is no way to tell whether a new value is looser, so any change counts as breaking. */
const OPAQUE = ['pattern', 'format', 'multipleOf', 'not', 'allOf', '$ref'];

const show = (value) => JSON.stringify(value);
const valuesOf = (schema) => schema.enum ?? ('const' in schema ? [schema.const] : undefined);

function variantsOf(schema) {
  const { anyOf, oneOf, ...shared } = schema;
  const union = anyOf ?? oneOf ?? (Array.isArray(schema.type) ? schema.type.map((type) => ({ type })) : undefined);
  if (union) return union.flatMap((variant) => variantsOf({ ...shared, ...variant }));
  return schema.enum?.map((value) => ({ ...shared, enum: [value] })) ?? [schema];
}

const covers = (wide, narrow) =>
  !wide.type || wide.type === narrow.type || (wide.type === 'number' && narrow.type === 'integer');
const tagOf = (schema) => valuesOf(schema.properties?.type ?? schema)?.join('|');

/** @param {'request' | 'reply'} side A request must still be accepted, and a reply must still be understood. */
function* compare(was, now, at, side) {
  if (same(was, now)) return;
  const [oldVariants, newVariants] = [variantsOf(was), variantsOf(now)];
  // A reply may gain kinds of events and values of an enum, but not a type that it never had, such as null.
  if (side === 'reply') {
    const added = newVariants.find((next) => !oldVariants.some((old) => covers(old, next)));
    if (added) return yield `${at} may now be ${added.type ?? 'anything'}`;
  }
  for (const old of oldVariants) {
    const tag = tagOf(old);
    const candidates = newVariants.filter(
      (next) =>
        (covers(next, old) || (side === 'reply' && covers(old, next))) &&
        (valuesOf(next)?.every((value) => valuesOf(old)?.includes(value) ?? side === 'reply') ?? true) &&
        (old.type !== 'object' ||
          oldVariants.length + newVariants.length === 2 ||
          !tag ||
          !tagOf(next) ||
          sharesTag(old, next)),
    );
    const where = tag && old.type === 'object' && oldVariants.length > 1 ? `${at}<${tag}>` : at;
    const [fewest] = candidates
      .map((next) => [...compareVariant(old, next, where, side)])
      .sort((a, b) => a.length - b.length);
    if (fewest) yield* fewest;
    else if (side === 'request' || tag) yield `${at} can no longer be ${tag ?? `any ${old.type ?? 'value'}`}`;
  }
}

const sharesTag = (old, next) =>
  valuesOf(old.properties.type).some((tag) => valuesOf(next.properties.type).includes(tag));

function* compareVariant(was, now, at, side) {
  for (const [name, schema] of Object.entries(was.properties ?? {})) {
    if (now.properties?.[name]) yield* compare(schema, now.properties[name], `${at}.${name}`, side);
    else yield `${at}.${name} is gone`;
  }
  for (const key of ['items', 'additionalProperties', 'propertyNames']) {
    const [old, next] = [was[key] ?? {}, now[key] ?? {}];
    if (old !== false && next !== false) yield* compare(old, next, `${at}[]`, side);
    else if (old !== false && side === 'request') yield `${at} no longer takes unnamed members`;
  }
  for (const [index, schema] of (was.prefixItems ?? []).entries()) {
    yield* compare(schema, now.prefixItems?.[index] ?? {}, `${at}[${index}]`, side);
  }
  const requires = (schema, name) => schema.required?.includes(name);
  if (side === 'reply') {
    for (const name of was.required ?? []) {
      if (now.properties?.[name] && !requires(now, name)) yield `${at}.${name} may now be absent`;
    }
    return;
  }
  for (const name of now.required ?? []) if (!requires(was, name)) yield `${at}.${name} is now required`;
  const changed = [
    ...LOWER.filter((key) => now[key] > (was[key] ?? -Infinity)),
    ...UPPER.filter((key) => now[key] < (was[key] ?? Infinity)),
    ...OPAQUE.filter((key) => key in now && !same(was[key], now[key])),
    ...('default' in was && !same(was.default, now.default) ? ['default'] : []),
  ];
  for (const key of changed) yield `${at}: ${key} went from ${show(was[key]) ?? 'none'} to ${show(now[key]) ?? 'none'}`;
}

function* compareContent(was, now, at, side) {
  for (const [type, { schema }] of Object.entries(was?.content ?? {})) {
    if (now?.content?.[type]) yield* compare(schema, now.content[type].schema, at, side);
    else yield `${at} can no longer be ${type}`;
  }
}

/** Turns a list of parameters into one object schema, so that it can be compared like a body. */
const asObject = (parameters = []) => ({
  type: 'object',
  properties: Object.fromEntries(parameters.map((one) => [`${one.in}.${one.name}`, one.schema])),
  required: parameters.filter((one) => one.required).map((one) => `${one.in}.${one.name}`),
});

function* compareOperation(was, now) {
  if (!now) return yield 'the route is gone';
  if (was.operationId !== now.operationId) yield `the client's method ${was.operationId} is now ${now.operationId}`;
  // The description is where the role that a route needs is stated.
  if (was.description !== now.description) yield `"${was.description}" is now "${now.description}"`;
  yield* compare(asObject(was.parameters), asObject(now.parameters), 'parameters', 'request');
  yield* compareContent(was.requestBody, now.requestBody, 'body', 'request');
  const needsBody = Object.values(now.requestBody?.content ?? {}).some(({ schema }) => schema.required?.length > 0);
  if (!was.requestBody && needsBody) yield 'a body is now required';
  for (const [status, reply] of Object.entries(was.responses)) {
    if (now.responses[status]) yield* compareContent(reply, now.responses[status], 'reply', 'reply');
    else yield `the status ${status} is gone`;
  }
}

/** Returns one line for each change that would break a client written against `was`. */
export function breakingChanges(was, now) {
  const routes = Object.entries(was.paths).flatMap(([path, methods]) =>
    Object.entries(methods).flatMap(([method, operation]) =>
      [...compareOperation(operation, now.paths[path]?.[method])].map(
        (change) => `${method.toUpperCase()} ${path}: ${change}`,
      ),
    ),
  );
  const errors = compareContent(was.components.responses.Error, now.components.responses.Error, 'error', 'reply');
  return [...new Set([...routes, ...errors])];
}
