import type { RunnerStatus } from '#protocol';
import { connect } from '../client/connect.ts';
import type { JsonOption } from '../client/declare.ts';
import { PAGE_SIZE, resolveId, take } from '../client/listing.ts';
import { UsageError } from '../common/usage-error.ts';
import { plural, relative } from '../terminal/format.ts';
import { confirm } from '../terminal/input.ts';
import { printList, printResult, styled } from '../terminal/output.ts';
import { oneLine } from '../terminal/visible.ts';

const COLOURS = { online: 'green', draining: 'yellow', away: 'yellow', lost: 'red' } as const;

function loadOf({ state, load }: RunnerStatus): string {
  if (state === 'away' || state === 'lost') return '-';
  return `${load.busy}/${load.capacity}${load.disk_full ? ', disk full' : ''}`;
}

export async function list(options: JsonOption): Promise<void> {
  const runners = await take(connect('operator').all.listRunners({ limit: PAGE_SIZE }));
  printList(options, runners, 'No runners.', {
    ID: ({ id }) => id,
    NAME: ({ name }) => name,
    POOL: ({ pool }) => pool,
    STATE: ({ state }) => styled(COLOURS[state], state),
    BUSY: loadOf,
    WORKSPACES: ({ workspaces }) => String(workspaces),
    ENFORCEMENT: ({ enforcement }) => enforcement,
    SEEN: ({ last_seen_at }) => relative(last_seen_at),
  });
}

export async function remove(given: string, options: JsonOption & { yes?: true }): Promise<void> {
  const client = connect('operator');
  const all = () => client.all.listRunners({ limit: PAGE_SIZE });
  const id = await resolveId(given, { noun: 'runner', prefix: 'runner', list: all, nameOf: ({ name }) => name });
  const runner = (await take(all())).find((each) => each.id === id);
  if (!runner) throw new UsageError(`There is no runner ${id}.`);
  const label = `${oneLine(runner.name)} (${id})`;
  // The server refuses any other runner, and says why.
  if (!options.yes && runner.state === 'lost') {
    const workspaces = plural(runner.workspaces, 'workspace');
    await confirm(`This deletes ${label} and gives up its ${workspaces}. Their sessions go on without files.`, 'yes');
  }
  printResult(options, await client.deleteRunner(id), `Deleted ${label}.`);
}
