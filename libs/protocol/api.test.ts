import { FromDevice } from './devices/frames.ts';
import { CLIENT_FRAMES } from './live/frames.ts';
import { api } from './api.ts';

/** The paths of the objects in `schema` that drop a field which they do not know. */
function lenientIn({ def }, path) {
  const fields = Object.entries(def.shape ?? {}).flatMap(([name, field]) => lenientIn(field, `${path}.${name}`));
  const inner = [def.innerType, def.element, def.valueType, def.in, def.out, def.left, def.right, def.getter?.()];
  return [
    ...(def.type === 'object' && !def.catchall ? [path] : []),
    ...fields,
    ...[...inner, ...(def.options ?? []), ...(def.items ?? [])].flatMap((part) => (part ? lenientIn(part, path) : [])),
  ];
}

test("no body, form or frame drops an unknown field at any depth, but for a Google service account's key file", () => {
  const inputs = [
    ...Object.entries(api).map(([name, { body, form, document }]) => [name, !document && (body ?? form)]),
    ...Object.entries({ ...CLIENT_FRAMES, FromDevice }),
  ];
  expect(inputs.flatMap(([name, schema]) => (schema ? lenientIn(schema, name) : []))).toEqual([
    'createProvider.credentials',
    'updateProvider.credentials',
  ]);
});
