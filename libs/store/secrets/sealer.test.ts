import { Sealer } from './sealer.ts';

const sealer = new Sealer(() => ['k'.repeat(32)]);

test('a sealed secret opens for its owner alone, and not once it is changed', () => {
  const sealed = sealer.seal('sk-é', 'prov_1');
  expect(sealer.open(sealed, 'prov_1')).toBe('sk-é');
  expect(sealer.seal('sk-é', 'prov_1')).not.toBe(sealed);
  expect(() => sealer.open(sealed, 'prov_2')).toThrow('unable to authenticate');
  expect(() => sealer.open(sealed.slice(0, -2), 'prov_1')).toThrow('unable to authenticate');
});

test('another key is named as the cause', () => {
  expect(() => new Sealer(() => ['x'.repeat(32)]).open(sealer.seal('sk', 'prov_1'), 'prov_1')).toThrow(
    'PADDOCK_SECRET_KEY',
  );
});

test('a spare key opens and never seals', () => {
  const rotated = new Sealer(() => ['x'.repeat(32), 'k'.repeat(32)]);
  expect(rotated.open(sealer.seal('sk', 'prov_1'), 'prov_1')).toBe('sk');
  expect(() => sealer.open(rotated.seal('sk', 'prov_1'), 'prov_1')).toThrow('PADDOCK_SECRET_KEY');
});

test('the stored format opens', () => {
  expect(sealer.open('v1.158e27c7.X6ts2e4B8fs-pbWOatj6UCoDTklE08jpfLDG1_peuLKb_WSHUQ', 'prov_1')).toBe('sk-stored');
});
