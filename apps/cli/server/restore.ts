import { readSettings, SetupError } from '#settings';
import type { RestoreReport } from '#store';
import { oneLine, visibleJson } from '../terminal/visible.ts';
import { paddockCommand } from '../common/local-server.ts';
import { maintainDatabase } from './data/database.ts';

const SHOWN_AT_START = 10;
const NOT_RESTORED = 'No restore is waiting.';

const HEADINGS: Record<keyof RestoreReport, string> = {
  keys: 'API keys',
  members: 'Members',
  invitations: 'Invitations',
  devices: 'Devices',
  grants: 'Grants',
  webhooks: 'Webhooks',
  deployments: 'Deployments',
  triggers: 'Triggers',
  runner_tokens: 'Runner tokens',
  queued_messages: 'Sessions with queued messages',
  open_turns: 'Sessions with an open turn',
  waiting_calls: 'Waiting calls',
  deliveries: 'Webhook deliveries',
};

function describe(report: RestoreReport, most = Infinity): string {
  const command = `${paddockCommand()} restore`;
  const sections = (Object.keys(HEADINGS) as (keyof RestoreReport)[]).flatMap((kind) => [
    `${HEADINGS[kind]}: ${report[kind].length}`,
    ...report[kind].slice(0, most).map(({ tenant, id, description }) => oneLine(`  ${id}  ${tenant}  ${description}`)),
    ...(report[kind].length > most ? ['  … `restore show` lists the rest'] : []),
  ]);
  return [
    'The database was restored from a backup, so nothing runs yet. This came back. Whatever',
    'was revoked after the backup will work again, and whatever was done will be done again.',
    '',
    ...sections,
    '',
    'To go on, run:',
    '',
    `  ${command} resume`,
    '',
    'Add --revoke ID… to remove some of it first, or --gateways-only to keep agents and deliveries waiting.',
  ].join('\n');
}

/** For `paddock start`: after a restore, shows what came back, and waits until the operator goes on. */
export function review(): Promise<void> {
  return maintainDatabase(readSettings(process.env), async (database) => {
    await database.sealedSecrets().check();
    if (!(await database.restore.holds('gateway'))) return;
    console.log(describe(await database.restore.report(), SHOWN_AT_START));
    await database.restore.resumed('gateway');
  });
}

export function show({ json }: { json?: true }): Promise<void> {
  return maintainDatabase(readSettings(process.env), async ({ restore }) => {
    const report = (await restore.holds('worker')) ? await restore.report() : null;
    if (json) console.log(visibleJson({ waiting: report !== null, ...report }));
    else console.log(report ? describe(report) : NOT_RESTORED);
  });
}

export function resume({ revoke = [], gatewaysOnly }: { revoke?: string[]; gatewaysOnly?: true }): Promise<void> {
  return maintainDatabase(readSettings(process.env), async ({ restore }) => {
    // A running gateway would not hear of these revocations, and would keep their connections open.
    if (revoke.length > 0 && !(await restore.holds('gateway'))) {
      throw new SetupError(
        'Gateways are not waiting, so nothing was changed. Revoke these in the dashboard or the API.',
      );
    }
    if (!(await restore.holds('worker'))) return console.log(NOT_RESTORED);
    await restore.resume(revoke, { workers: !gatewaysOnly });
    console.log(gatewaysOnly ? 'Gateways go on. Workers wait for `restore resume`.' : 'Servers go on.');
  });
}

export function hold(): Promise<void> {
  return maintainDatabase(readSettings(process.env), async ({ restore }) => {
    await restore.hold();
    console.log(describe(await restore.report()));
  });
}
