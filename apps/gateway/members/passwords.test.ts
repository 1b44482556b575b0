import { hashPassword } from './passwords.ts';

test('the stored form of a password never changes, since every member depends on it', async () => {
  expect(await hashPassword('a gate with a latch', 'salt')).toBe(
    'scrypt.32768.8.3.h1ss6ak_zDVSyfkj8SSCirhtoDWwDYbi5sr_0Ys2Cvo',
  );
});
