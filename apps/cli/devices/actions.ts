import type { Client } from '#client';
import type { Device } from '#protocol';
import { paddockCommand } from '../common/local-server.ts';
import type { JsonOption } from '../client/declare.ts';
import { connect } from '../client/connect.ts';
import { PAGE_SIZE, take } from '../client/listing.ts';
import { UsageError } from '../common/usage-error.ts';
import { relative } from '../terminal/format.ts';
import { printResult, stdout, styled } from '../terminal/output.ts';

const TONES = { pending: 'yellow', online: 'green', offline: 'dim', revoked: 'red' } as const;

async function find(client: Client, name: string): Promise<Device> {
  const devices = await take(client.all.listDevices({ limit: PAGE_SIZE }));
  const found = devices.find((device) => device.name === name || device.id === name);
  if (found) return found;
  const names = devices.map((device) => device.name).join(', ');
  throw new UsageError(`There is no device named "${name}". ${names ? `There are: ${names}.` : 'None has been added.'}`);
}

export async function add(name: string, options: JsonOption & { shared?: true }): Promise<void> {
  const client = connect();
  const device = await client.createDevice({ name, shared: options.shared });
  printResult(options, device, () => {
    stdout.line(`Added ${name}. On that machine, in the folder that agents may work in, run:`);
    stdout.gap();
    stdout.line(
      styled('bold', `  ${paddockCommand()} device connect --url ${client.url} --token ${device.token} --folder .`),
    );
    stdout.gap();
    if (paddockCommand() !== 'paddock')
      stdout.note('On another machine, put its own `paddock` in place of what comes before `device`.');
    if (device.token_expires_at) stdout.note(`The token works once, and expires ${relative(device.token_expires_at)}.`);
  });
}

export async function list(options: JsonOption & { all?: true }): Promise<void> {
  const devices = await take(connect().all.listDevices({ limit: PAGE_SIZE, include_revoked: options.all }));
  printResult(options, devices, () => {
    if (devices.length === 0) return stdout.line('No devices. `device add` adds one.');
    stdout.table(
      ['NAME', 'STATUS', 'OWNER', 'SERVES', 'SEEN', 'FOLDER'],
      devices.map((device) => [
        device.name,
        styled(TONES[device.status], device.status),
        device.owner.name,
        device.shared ? 'everyone' : 'its owner',
        device.last_seen_at ? relative(device.last_seen_at) : 'never',
        device.report?.folder ?? '',
      ]),
    );
  });
}

export async function share(name: string, options: JsonOption & { stop?: true }): Promise<void> {
  const client = connect();
  const device = await client.updateDevice((await find(client, name)).id, { shared: !options.stop });
  printResult(options, device, `${device.name} serves ${device.shared ? "everyone's" : "only its owner's"} sessions.`);
}

export async function revoke(name: string, options: JsonOption): Promise<void> {
  const client = connect();
  const device = await client.revokeDevice((await find(client, name)).id);
  printResult(options, device, `Revoked ${device.name}.`);
}
