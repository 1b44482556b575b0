import { styleText } from 'node:util';
import type { Settings } from '#settings';
import { localPath, writeLocalServer, type LocalServer } from '../common/local-server.ts';
import { FIRST_LINK_HOURS, firstAdminLink, provideFirstTenant, type FirstAdmin } from './data/first-tenant.ts';
import { manifest } from '../common/manifest.ts';

interface InstallationHints {
  /** Where to read the log. */
  log: string;
  /** What to type to run this installation's `paddock`. */
  command: string;
}

/** The last step of a start: makes the first tenant, saves the keys for client commands, and returns the banner. */
export async function finishStart(
  settings: Settings,
  url: string,
  operatorKey: string,
  hints: InstallationHints,
): Promise<string> {
  const tenant = await provideFirstTenant(settings, url, operatorKey);
  const local = { url, operatorKey, adminKey: tenant.admin_key };
  writeLocalServer(settings.PADDOCK_DATA_DIR, local);
  return banner(settings, local, hints, await firstAdminLink(url, operatorKey, tenant.id));
}

function banner(
  settings: Settings,
  local: LocalServer,
  { log, command }: InstallationHints,
  firstAdmin: FirstAdmin,
): string {
  const url = settings.PADDOCK_PUBLIC_URL?.replace(/\/$/, '') ?? local.url;
  const keyFile = localPath(settings.PADDOCK_DATA_DIR);
  // Output that is not a terminal is usually someone's log, where a key does not belong.
  const key = process.stdout.isTTY ? local.adminKey : `"admin_key" in ${keyFile}`;
  const row = (label: string, value: string) => `  ${paint('dim', label.padEnd(10))}${value}`;
  return [
    '',
    `  ${paint('bold', `Paddock ${manifest.version}`)} is running at ${paint('cyan', url)}`,
    '',
    ...(firstAdmin ? welcome(firstAdmin, command) : [row('Sign in', url)]),
    row('API docs', `${url}/docs`),
    row('API key', key),
    row('', paint('dim', 'Send it as x-api-key. The paddock command finds it by itself.')),
    row('Operator', `${url}/tenants, with "operator_key" in ${keyFile}`),
    row('Data', settings.PADDOCK_DATA_DIR),
    row('Log', log),
    '',
    '  Try this in another terminal:',
    '',
    `    ${paint('green', `${command} run "Show me around"`)}`,
    '',
    '  Until you connect a model with `provider add`, the answers come from `demo`,',
    '  which is scripted: no AI, but real tools in a real sandbox.',
    '',
    paint('dim', '  Ctrl-C stops Paddock and keeps its data.'),
    '',
  ].join('\n');
}

function welcome(firstAdmin: NonNullable<FirstAdmin>, command: string): string[] {
  if ('tenantId' in firstAdmin) {
    return [
      '  For a link that makes you its first admin, run:',
      '',
      `    ${command} tenant invite ${firstAdmin.tenantId}`,
      '',
    ];
  }
  return [
    '  Open this link to become its first admin:',
    '',
    `    ${paint('cyan', firstAdmin.link)}`,
    '',
    paint('dim', `  It works once, within ${FIRST_LINK_HOURS} hours. \`tenant invite default\` gives another.`),
    '',
  ];
}

export function paint(style: Parameters<typeof styleText>[0], text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;
}
