// Sessions whose files are in checkpoints.
import { bash } from '#testing';
import { describing, run } from '../../checkpoints/stored.fixture.ts';
import { GitHost } from '../../network/network.fixture.ts';
import { fork, lastResult, rewind, turnOf } from '../../undo/undo.fixture.ts';

const TOKEN = 'dummy-token';

/** A small tree of every kind of entry. The large file has several chunks, which compress to little. */
const TREE = `mkdir -p tree/empty; cd tree
  echo text > plain; ln plain hard; ln -s plain soft; echo true > tool; chmod 751 tool; touch -d 2001-02-03 tool
  echo odd > $'not-utf8-\\xff'; yes line | head -c 2500000 > large; echo kept > ~/at-home; cd ..`;

/** Three turns, of which the last was undone, and a fork of the first. */
export async function editedSession(stack, tenant) {
  const session = await tenant.session({ agent: await tenant.agent() });
  const describe = `${describing('/workspace/tree')}; cat ~/at-home`;
  const first = await turnOf(stack, session, 'ask one', bash(`${TREE}; echo one > version`), bash(describe));
  const described = await lastResult(session);
  const second = await turnOf(stack, session, 'ask two', bash('echo two > version'));
  const third = await turnOf(stack, session, 'ask three', bash('echo three > version'));
  const rewound = await rewind(session, { turn_id: third });
  const forked = await fork(session, { turn_id: first });
  return { session: session.id, describe, described, turns: [first, second], rewind: rewound.id, fork: forked.id };
}

/** Only a runner with the same packages restores this, so the test reads it from the checkpoint. */
export async function changedSystem(stack, tenant) {
  const session = await tenant.session();
  await run(stack, session, 'echo setting > /etc/shop.conf');
  return session.id;
}

export async function clonedSession(stack, tenant, site) {
  const git = new GitHost(TOKEN);
  git.commit('acme/lib', { name: 'lib\n' });
  git.commit('acme/shop', { 'AGENTS.md': 'Use tabs.' });
  git.link('acme/shop', 'lib', 'acme/lib', '../lib.git');
  const { url } = await site(git.answer);
  const session = await tenant.session({
    resources: [{ type: 'github_repository', url: `${url}/acme/shop`, authorization_token: TOKEN }],
  });
  expect(await run(stack, session, 'cat lib/name')).toBe('lib\n');
  return session.id;
}

/** The set-up writes a random stamp, which shows whether it has run again. */
export async function preparedEnvironment(stack, tenant) {
  const paddock = { variables: { SHOP: 'open' }, setup: 'echo $RANDOM-$RANDOM-$RANDOM > stamp' };
  const { id } = await tenant.http.call('createEnvironment', { body: { name: 'Prepared', paddock } });
  const session = await tenant.session({ environment_id: id });
  return { environment: id, session: session.id, printed: await run(stack, session, 'cat stamp; echo $SHOP') };
}
