// Sessions that wait for someone. The test gives each its answer.
import { bash, calls, says } from '#testing';
import { background } from '../../jobs/jobs.fixture.ts';
import { asks, WITH_QUESTIONS } from '../../questions/questions.fixture.ts';
import { curl, reaching } from '../../requests/requests.fixture.ts';
import { selfHosted } from '../../self-hosted/work.fixture.ts';
import { settled } from './conversations.js';

const ORDERS = { type: 'custom', name: 'look_up', description: 'Finds an order.', input_schema: { type: 'object' } };

export async function waitingApproval(stack, tenant) {
  stack.model.script(bash('mkdir work; cd work; export STAGE=draft; echo written before > draft.txt'));
  stack.model.script(bash('cp draft.txt "$STAGE-published.txt"'));
  const session = await tenant.start('Publish the draft.', { agent: await tenant.agent() });
  return { session: session.id, approval: (await session.approval()).id };
}

export async function waitingCustomCall(stack, tenant) {
  stack.model.script(calls('look_up', {}));
  const session = await tenant.start('Find my order.', { agent: await tenant.agent({ tools: [ORDERS] }) });
  return { session: session.id, call: (await session.next('agent.custom_tool_use')).id };
}

export async function waitingQuestion(stack, tenant) {
  stack.model.script(asks());
  const session = await tenant.start('Migrate.', WITH_QUESTIONS);
  return { session: session.id, id: (await session.question()).id };
}

/** The program that sent the request has gone, and its approval stays. */
export async function heldRequest(stack, tenant, api) {
  const command = curl(`-X POST -d ship ${api.url}/orders`);
  stack.model.script(background(command), says('It is on its way.'));
  const session = await tenant.start('Ship it.', await reaching(tenant, api));
  const { id: approval } = await session.approval();
  const { data: jobs } = await tenant.http.call('listJobs', { params: session.params });
  await tenant.http.call('stopJob', { params: { id: session.id, job: jobs[0].id } });
  await session.next('job.ended');
  await settled(stack);
  return { session: session.id, approval, command, host: api.host };
}

/** A self-hosted worker has polled, and left before the call came. */
export async function unclaimedWork(stack, tenant) {
  const { id, key, start } = await selfHosted(tenant);
  await key.call('pollWork', { params: { id } });
  stack.model.script(bash('uname'));
  const session = await start();
  await session.next('tool.waiting');
  return { session: session.id, environment: id, key: key.key };
}
