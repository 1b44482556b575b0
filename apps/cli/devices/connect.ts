import { realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { createClient } from '#client';
import { decodePolicy } from '#policy';
import type { PolicyDocument } from '#protocol';
import { DEVICE_TOOLS } from '#tools';
import type { JsonOption } from '../client/declare.ts';
import { UsageError } from '../common/usage-error.ts';
import { showProblems } from '../policy/draft.ts';
import { readInput } from '../common/read-input.ts';
import { plural } from '../terminal/format.ts';
import { printResult, stderr, stdout, styled } from '../terminal/output.ts';
import { oneLine } from '../terminal/visible.ts';
import { localDataDirectory, paddockCommand, readLocalServer } from '../common/local-server.ts';
import { CallRunner } from './daemon/calls.ts';
import { environmentFor } from './daemon/run-command.ts';
import { DeviceHome, hashOf, type Enrolment } from './daemon/home.ts';
import { serveCalls } from './daemon/connection.ts';
import { LocalPolicy, readLocalPolicy, summarise } from './daemon/local-policy.ts';
import { OwnerTerminal } from './daemon/owner-terminal.ts';

interface ConnectOptions {
  token?: string;
  folder?: string;
  url?: string[];
  policy?: string;
  env?: string[];
  home?: string;
}

const TERMINAL_CLOSED = "the device's terminal was closed";
const STOPPED = "the device's owner stopped it";

async function loadPolicy(file: string): Promise<PolicyDocument> {
  const reading = readLocalPolicy(decodePolicy(await readInput(file)));
  showProblems(file, reading.ok ? reading.warnings : reading.problems, reading.ok ? 'warning' : 'error');
  if (reading.ok) return reading.policy;
  throw new UsageError(`${file} has ${plural(reading.problems.length, 'problem')}. A device does not start with it.`);
}

function realFolder(given: string | undefined): string {
  if (given === undefined) throw new UsageError('Say which folder agents may work in, with --folder PATH.');
  try {
    if (statSync(given).isDirectory()) return realpathSync.native(given);
  } catch {
    // The same advice holds for every cause.
  }
  throw new UsageError(`${given} is not a folder that you can enter. Name one with --folder.`);
}

function defaultUrl(): string {
  const url = process.env.PADDOCK_URL || readLocalServer(localDataDirectory())?.url;
  if (!url) throw new UsageError('Say where Paddock is, with --url or PADDOCK_URL.');
  return url;
}

function checkedUrl(given: string): string {
  const { url } = createClient({ url: given });
  if (!/^(https:|http:\/\/(localhost|127(\.\d+){3}|\[::1\])([:/]|$))/.test(url))
    stderr.line(
      styled('yellow', 'warning: '),
      `${url} is not encrypted, so anyone on the way can read and send calls.`,
    );
  return url;
}

async function enrol(url: string, token: string): Promise<Pick<Enrolment, 'name' | 'credential' | 'token_hash'>> {
  const { name, credential } = await createClient({ url, timeoutMs: 30_000 }).enrolDevice({ token });
  return { name, credential, token_hash: hashOf(token) };
}

function untilStopped(): AbortSignal {
  const stop = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => stop.abort(STOPPED));
  process.on('SIGHUP', () => stop.abort(TERMINAL_CLOSED));
  // Once the terminal is gone, every read and write fails. Stop cleanly, so that open calls still get an answer.
  for (const stream of [process.stdin, process.stderr])
    stream.removeAllListeners('error').on('error', () => stop.abort(TERMINAL_CLOSED));
  return stop.signal;
}

export async function connect(options: ConnectOptions): Promise<void> {
  const home = new DeviceHome(options.home);
  const kept = home.read();
  const token = options.token !== undefined && hashOf(options.token) !== kept?.token_hash ? options.token : undefined;
  const origin = token === undefined ? kept : token;
  if (origin === null) {
    throw new UsageError(
      `No device is enrolled in ${home.path}. \`${paddockCommand()} device add NAME\`, or Devices in the dashboard, gives a --token.`,
    );
  }

  // Check everything local first, because enrolling uses up the token.
  const folder = realFolder(options.folder ?? kept?.folder);
  const env = environmentFor(options.env ?? [], process.env);
  const [url = defaultUrl(), ...others] = options.url ?? (typeof origin === 'string' ? [] : origin.urls);
  const [first, ...rest] = [checkedUrl(url), ...others.map(checkedUrl)];
  home.prepare();
  const policy = resolve(options.policy ?? kept?.policy ?? home.policyFile);
  const document = await loadPolicy(policy);

  const identity = typeof origin === 'string' ? await enrol(first, origin) : origin;
  const enrolment = { ...identity, urls: [first, ...rest], folder, policy };
  home.write(enrolment);
  if (kept && token) stderr.note(`This replaces the enrolment as ${oneLine(kept.name)}, which you can now revoke.`);

  const ownFiles = [policy, home.enrolmentFile].flatMap((file) => [file, realpathSync.native(file)]);
  const terminal = new OwnerTerminal();
  const calls = new CallRunner({ folder, env }, new LocalPolicy(document, folder, ownFiles), terminal);
  stderr.line(styled('dim', 'Folder  '), oneLine(folder));
  stderr.line(
    styled('dim', 'Policy  '),
    `${oneLine(policy)} (default: ${document.default}, ${plural(document.rules.length, 'rule')})`,
  );
  stderr.note('Commands run as you, with no sandbox. Ctrl-C stops the device.');
  const report = { platform: process.platform, folder, tools: DEVICE_TOOLS, policy: summarise(document) };
  await serveCalls({ enrolment, report, calls, terminal, stop: untilStopped() });
}

export async function showPolicy(given: string | undefined, options: JsonOption & { home?: string }): Promise<void> {
  const home = new DeviceHome(options.home);
  const summary = summarise(await loadPolicy(given ?? home.read()?.policy ?? home.policyFile));
  printResult(options, summary, () => {
    const rules = [
      ...summary.rules,
      { name: '(default)', decision: summary.default, covers: 'whatever no rule matches' },
    ];
    stdout.table(rules, {
      RULE: (rule) => rule.name,
      DECISION: (rule) => rule.decision,
      COVERS: (rule) => rule.covers,
    });
    if (summary.more_rules > 0) stdout.note(`${plural(summary.more_rules, 'more rule')} in force, and not listed.`);
  });
}
