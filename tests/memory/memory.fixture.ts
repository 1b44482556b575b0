// What the tests that walk every route need for those of memory and findings.
import { calls, says, type Stack, type TestTenant } from '#testing';

/** A store with one memory, and a finding. The tenant's policy must allow `submit_finding`. */
export async function makeRecords({ model }: Stack, { http }: TestTenant) {
  const store = await http.call('createMemoryStore', { body: { name: 'Notes' } });
  const memory = await http.call('createMemory', { params: { id: store.id }, body: { path: '/a', content: 'text' } });
  model.script(calls('submit_finding', { title: 'T', description: 'D', severity: 'low' }), says('Done.'));
  await http.call('createRun', { body: { goal: 'review', wait: true } });
  const [finding] = (await http.call('listFindings')).data;
  return { store: store.id, finding: finding?.id, params: { memory: memory.id, version: memory.memory_version_id } };
}

const STORE = { name: 'S', description: 'd', metadata: { a: 'b' } };

export const RECORD_BODIES = {
  createMemoryStore: STORE,
  updateMemoryStore: STORE,
  createMemory: { path: '/b', content: 'c' },
  updateMemory: { path: '/c', content: 'c', precondition: { type: 'content_sha256', content_sha256: 'a'.repeat(64) } },
  triageFinding: { status: 'confirmed', severity: 'high', note: 'n' },
};
