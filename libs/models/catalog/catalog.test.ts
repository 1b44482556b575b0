import { defaultModel, listModels, resolveModel } from '../index.ts';

const provider = (name, ids, fields = {}) => ({
  id: `prov_${name}`,
  name,
  type: 'openai_compatible',
  baseUrl: 'https://llm.example',
  models: ids.map((id) => ({ id })),
  reported: {},
  shared: false,
  ...fields,
});
const found = (ref, providers, demo = false) => {
  const result = resolveModel(ref, providers, { demo });
  return result.ok ? result.info.id : result.message;
};

test('a model is found by its full name, or by an id that only one provider serves', () => {
  const providers = [provider('openai', ['big', 'both']), provider('hub', ['both', 'meta/llama', 'openai/oss'])];
  expect(found('hub/both', providers)).toBe('hub/both');
  expect(found('big', providers)).toBe('openai/big');
  expect(found('meta/llama', providers)).toBe('hub/meta/llama');
  expect(found('hub/meta/llama', providers)).toBe('hub/meta/llama');
  expect(found('openai/oss', providers)).toBe('hub/openai/oss');
  expect(found('both', providers)).toContain('Name one of openai/both, hub/both');
  expect(found('openai/huge', providers)).toMatch(/"openai\/huge".*openai\/big.*paddock provider add/);
});

test('a provider without a list serves any id, but a listing provider comes first', () => {
  const [open, listed] = [provider('open', []), provider('listed', ['known'])];
  expect(found('open/a/b', [open, listed])).toBe('open/a/b');
  expect(found('other', [open, listed])).toBe('open/other');
  expect(found('known', [open, listed])).toBe('listed/known');
  for (const ref of ['listed/typo', 'open/', '', 'demo']) expect(found(ref, [open, listed])).toContain('No provider');
  expect(found('other', [open, provider('second', [])])).toContain('open/other, second/other');
});

test("a tenant's provider hides a shared one of its name, and supplies the default", () => {
  const providers = [
    provider('a', ['old'], { shared: true }),
    provider('b', ['x'], { shared: true }),
    provider('a', ['new']),
  ];
  expect(found('a/old', providers)).toContain('No provider');
  expect(defaultModel(providers, { demo: true })).toBe('a/new');
  expect(listModels(providers, { demo: true }).map((model) => [model.id, model.default, model.scripted])).toEqual([
    ['a/new', true, false],
    ['b/x', false, false],
    ['demo', false, true],
  ]);
});

test('the demo is the default only where it is offered and nothing else is', () => {
  expect(defaultModel([], { demo: true })).toBe('demo');
  expect(defaultModel([], { demo: false })).toBeNull();
  expect(found('demo', [], true)).toBe('demo');
  expect(found('demo', [])).toContain('paddock provider add');
});

test('a context window is always known, and a price only if it was given', () => {
  const price = { input: 1, output: 2 };
  const providers = [provider('p', [], { models: [{ id: 'plain' }, { id: 'set', context_window: 4096, price }] })];
  expect(listModels(providers, { demo: false })).toMatchObject([
    { context_window: 32_768, price: null },
    { context_window: 4096, price },
  ]);
});

test('the origin changes with the provider, its address and the model, but not with a name', () => {
  const origin = (fields, id = 'm') => resolveModel(id, [provider('p', [id], fields)], { demo: false }).info.origin;
  expect(origin({ name: 'renamed' })).toBe(origin({}));
  expect(
    new Set([origin({}), origin({ id: 'x' }), origin({ baseUrl: 'https://b.example' }), origin({}, 'n')]).size,
  ).toBe(4);
});
