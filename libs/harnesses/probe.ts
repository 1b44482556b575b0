import { newId, shorten, type InstalledHarness } from '#protocol';
import { bashScript, collect, type Sandbox, type Sandboxes } from '#sandbox';
import { HARNESS_PATH, readCandidates, type Candidate } from './catalog.ts';
import type { Protocol } from './harness.ts';

const PROBE_MS = 60_000;
const MAX_BYTES = 256 * 1024;

export interface Installed extends Omit<Candidate, 'protocols'> {
  protocol: Protocol;
  version: string | null;
  /** Why it cannot be used. */
  problem: string | null;
}

async function ask(sandbox: Sandbox, argv: string[]): Promise<{ ok: boolean; text: string }> {
  const command = { argv, env: { PATH: HARNESS_PATH }, readOnly: true, offline: true, timeoutMs: PROBE_MS };
  const { outcome, stdout, stderr } = await collect(sandbox, command, MAX_BYTES);
  const ok = outcome.kind === 'exited' && outcome.code === 0;
  return { ok, text: ok ? stdout.toString() : stderr || 'it printed nothing' };
}

type Ask = (argv: string[]) => ReturnType<typeof ask>;

async function probe({ protocols, ...candidate }: Candidate, run: Ask): Promise<Installed | []> {
  const { command } = candidate;
  const last = protocols.at(-1)?.protocol;
  if (!last) return [];
  // ACP has no flag that every agent knows, so one of the operator's is only looked for.
  const known = last.name !== 'acp';
  const { ok, text } = await run(
    known ? [...command, '--version'] : bashScript('hash -- "$1" && test -x "$(command -v -- "$1")"', ...command),
  );
  if (!ok)
    return {
      ...candidate,
      protocol: last,
      version: null,
      problem: `${command[0]} does not start in a sandbox: ${shorten(text, 500)}`,
    };
  const help = protocols.length > 1 ? (await run([...command, '--help'])).text : '';
  const protocol = protocols.find(({ sign }) => sign && help.includes(sign))?.protocol ?? last;
  return { ...candidate, protocol, version: /\d+\.\d+[\w.-]{0,40}/.exec(text)?.[0] ?? null, problem: null };
}

/** Runs each program of the folder in a sandbox without a network, to learn its version and what it speaks. */
export async function probeHarnesses(folder: string | undefined, sandboxes: Sandboxes): Promise<Installed[]> {
  const candidates = readCandidates(folder);
  if (candidates.length === 0) return [];
  const owner = { tenantId: 'probe', sessionId: newId('sesn'), tenantNumber: 0 };
  const answers = new Map<string, ReturnType<Ask>>();
  const once: Ask = (argv) => {
    const answer = answers.get(argv.join('\0')) ?? ask(sandboxes.get(owner), argv);
    answers.set(argv.join('\0'), answer);
    return answer;
  };
  try {
    return (await Promise.all(candidates.map((candidate) => probe(candidate, once)))).flat();
  } finally {
    await sandboxes.purge(owner);
  }
}

export const describeHarness = ({ name, version, protocol, providerTypes, problem }: Installed): InstalledHarness => ({
  name,
  version,
  protocol: protocol.name,
  provider_types: providerTypes,
  capabilities: { approvals: protocol.name !== 'one-shot', steering: protocol.steers },
  problem,
});
