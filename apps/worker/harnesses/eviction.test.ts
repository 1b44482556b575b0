import { FairShare } from '#shares';
import { chooseEvicted } from './eviction.ts';

/** Each program is written as its tenant and its state, the oldest first. The worker may run 8. */
function evicted(asker, ...programs) {
  const shares = new FairShare(8);
  const all = programs.map((name, idleSince) => {
    const [tenantId, state] = name.split(' ');
    expect(shares.take(tenantId)).not.toBeNull();
    return { name, tenantId, busy: state !== 'idle', idleSince };
  });
  const idle = all.filter(({ name }) => !name.endsWith('working'));
  return chooseEvicted(idle, asker, shares)?.name;
}
const flood = (count, state) => Array(count).fill(`flood ${state}`);

test("a tenant that has its share ends its own programs, and never another's that waits for an approval", () => {
  expect(evicted('flood', 'quiet waiting', ...flood(5, 'waiting'))).toBe('flood waiting');
  expect(evicted('flood', 'quiet waiting', ...flood(5, 'working'))).toBeUndefined();
});

test("another tenant's idle program is ended only if that makes room", () => {
  expect(evicted('flood', 'quiet idle', ...flood(5, 'working'))).toBe('quiet idle');
  expect(evicted('flood', ...flood(6, 'working'), 'quiet idle')).toBeUndefined();
});

test('a newcomer to a full worker ends a program of the tenant that has most', () => {
  expect(evicted('new', 'a waiting', ...flood(5, 'waiting'), 'b waiting', 'c waiting')).toBe('flood waiting');
});
