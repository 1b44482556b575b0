import { readFileSync } from 'node:fs';
import { readSettings, Variables } from './settings.ts';

test('the manual has a row for every setting, and for nothing else', () => {
  const manual = readFileSync(new URL('../../docs/settings.md', import.meta.url), 'utf8');
  const rows = [...manual.matchAll(/^\| `(\w+)`/gm)].map(([, name]) => name);
  expect(rows.toSorted()).toEqual(Object.keys(Variables.shape).toSorted());
});

test('an empty variable counts as unset, and a list may have spaces', () => {
  expect(readSettings({ PORT: '', PADDOCK_PRIVATE_HOSTS: 'a:1, 10.0.0.0/8,' })).toMatchObject({
    PORT: 8080,
    PADDOCK_PRIVATE_HOSTS: ['a:1', '10.0.0.0/8'],
  });
});

test('each wrong setting is named, and its value is not repeated', () => {
  expect(() => readSettings({ PORT: 'eighty', PADDOCK_SECRET_KEY: 'hunter2' })).toThrow(
    /^PORT: must be a whole number.*\nPADDOCK_SECRET_KEY: must have 32 characters(?!.*hunter2)/,
  );
});
