import { runnerCommand } from '#protocol';
import { connect } from '../client/connect.ts';
import type { JsonOption } from '../client/declare.ts';
import { PAGE_SIZE, resolveId, take } from '../client/listing.ts';
import { relative } from '../terminal/format.ts';
import { printList, printResult, stdout } from '../terminal/output.ts';
import { oneLine } from '../terminal/visible.ts';

export async function create(name: string, options: JsonOption & { pool?: string }): Promise<void> {
  const client = connect('operator');
  const created = await client.createRunnerToken({ name, pool: options.pool });
  printResult(options, created, () => {
    stdout.line(`Created ${oneLine(created.name)} (${created.id}) for the pool ${created.pool}.`);
    stdout.line('The token is shown only this once. Start a runner with:');
    stdout.gap();
    stdout.line(`  ${runnerCommand(client.url, created.token)}`);
  });
}

export async function list(options: JsonOption): Promise<void> {
  const tokens = await take(connect('operator').all.listRunnerTokens({ limit: PAGE_SIZE }));
  printList(options, tokens, 'No runner tokens.', {
    ID: ({ id }) => id,
    NAME: ({ name }) => name,
    POOL: ({ pool }) => pool,
    CREATED: ({ created_at }) => relative(created_at),
  });
}

export async function revoke(given: string, options: JsonOption): Promise<void> {
  const client = connect('operator');
  const all = () => client.all.listRunnerTokens({ limit: PAGE_SIZE });
  const id = await resolveId(given, { noun: 'runner token', prefix: 'rtok', list: all, nameOf: ({ name }) => name });
  printResult(options, await client.deleteRunnerToken(id), `Revoked ${id}. Its runners are being disconnected.`);
}
