import type { Client } from '#client';
import type { Device } from '#protocol';
import { paddockCommand } from '../common/local-server.ts';
import type { JsonOption } from '../client/declare.ts';
import { connect } from '../client/connect.ts';
import { PAGE_SIZE, take, unknownName } from '../client/listing.ts';
import { relative } from '../terminal/format.ts';
import { printList, printResult, stdout, styled } from '../terminal/output.ts';

const TONES = { pending: 'yellow', online: 'green', offline: 'dim', revoked: 'red' } as const;

async function find(client: Client, name: string): Promise<Device> {
  const devices = await take(client.all.listDevices({ limit: PAGE_SIZE }));
  const found = devices.find((device) => device.name === name || device.id === name);
  if (found) return found;
  throw unknownName('device', name, devices);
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
  printList(options, devices, 'No devices. `device add` adds one.', {
    NAME: ({ name }) => name,
    STATUS: ({ status }) => styled(TONES[status], status),
    OWNER: ({ owner }) => owner.name,
    SERVES: ({ shared }) => (shared ? 'everyone' : 'its owner'),
    SEEN: ({ last_seen_at }) => (last_seen_at ? relative(last_seen_at) : 'never'),
    FOLDER: ({ report }) => report?.folder ?? '',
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
