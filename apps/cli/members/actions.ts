import type { Client } from '#client';
import { DEPENDENT_KINDS, type Dependent, type MemberDependents, type Role } from '#protocol';
import type { JsonOption } from '../client/declare.ts';
import { connect } from '../client/connect.ts';
import { PAGE_SIZE, resolveId, take } from '../client/listing.ts';
import { confirm } from '../terminal/input.ts';
import { printResult, stderr, stdout } from '../terminal/output.ts';
import { oneLine } from '../terminal/visible.ts';

interface StopOptions extends JsonOption {
  keep?: string[];
  dryRun?: true;
  yes?: true;
}

type Listed = Dependent | MemberDependents['review'][number];

function find(client: Client, given: string): Promise<string> {
  async function* everyone(): AsyncGenerator<{ id: string; email: string }> {
    yield* client.all.listMembers({ limit: PAGE_SIZE });
    yield* client.all.listFormerMembers();
  }
  return resolveId(given, { noun: 'member', prefix: 'member', list: everyone, nameOf: ({ email }) => email });
}

function show(out: typeof stdout, heading: string, items: readonly Listed[]): void {
  if (items.length === 0) return;
  out.line(heading);
  for (const { type, id, name } of items) out.line(`  ${id}  ${DEPENDENT_KINDS[type]}: ${oneLine(name)}`);
}

/** Shows what would stop working, and asks for confirmation. Resolves to false after a dry run. */
async function confirmStops(
  given: string,
  preview: MemberDependents,
  what: string,
  options: StopOptions,
): Promise<boolean> {
  const stops = preview.stops.filter(({ id }) => !options.keep?.includes(id));
  const showAll = (out: typeof stdout): void => {
    if (stops.length === 0) out.line('Nothing that they made would stop.');
    show(out, 'These would stop, unless you name them with --keep:', stops);
    show(out, 'These stay, but came in through this member, so check them:', preview.review);
  };
  if (options.dryRun) {
    printResult(options, { ...preview, stops }, () => showAll(stdout));
    return false;
  }
  if (options.yes) return true;
  showAll(stderr);
  await confirm(what, given);
  return true;
}

function showResult(headline: string, { stopped, kept }: { stopped: Dependent[]; kept: Dependent[] }): void {
  stdout.line(headline);
  show(stdout, 'Stopped:', stopped);
  show(stdout, 'Kept:', kept);
}

export async function list(options: JsonOption): Promise<void> {
  const client = connect();
  const members = await take(client.all.listMembers({ limit: PAGE_SIZE }));
  const { data: former } = await client.listFormerMembers();
  const all = [...members, ...former.map((one) => ({ ...one, role: 'removed, but something of theirs still works' }))];
  printResult(options, { members, former }, () => {
    if (all.length === 0) return stdout.line('No members.');
    stdout.table(all, { ID: (m) => m.id, EMAIL: (m) => m.email, NAME: (m) => m.name, ROLE: (m) => m.role });
  });
}

export async function changeRole(given: string, role: Role, options: StopOptions): Promise<void> {
  const client = connect();
  const id = await find(client, given);
  const preview = await client.listMemberDependents(id, { role });
  const yes = options.yes ?? (preview.stops.length === 0 || undefined);
  if (!(await confirmStops(given, preview, `This gives ${given} the role ${role}.`, { ...options, yes }))) return;
  const member = await client.updateMember(id, { role, keep: options.keep });
  printResult(options, member, () => showResult(`${member.email} now has the role ${role}.`, member));
}

export async function remove(given: string, options: StopOptions): Promise<void> {
  const client = connect();
  const id = await find(client, given);
  if (!(await confirmStops(given, await client.listMemberDependents(id), `This removes ${given}.`, options))) return;
  const removed = await client.removeMember(id, { keep: options.keep });
  printResult(options, removed, () => showResult(`Removed ${given}.`, removed));
}
