import { NO_FILES, withSeen } from './seen-files.ts';

test('a session remembers the latest version of the 500 files that it saw last', () => {
  let files = NO_FILES;
  for (let step = 0; step < 2000; step++)
    files = withSeen(files, { key: step % 2 ? 'often' : `once${step}`, version: `v${step}`, read: true });
  expect(files.seen).toHaveLength(500);
  expect(files.seen.filter(({ key }) => key === 'often')).toMatchObject([{ version: 'v1999' }]);
  expect(files.seen.at(-1).key).toBe('once1002');
});
