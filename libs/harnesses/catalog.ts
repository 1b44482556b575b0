// Lists the agent programs that the operator has installed. They are all in one folder, which sandboxes mount.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { z } from 'zod';
import {
  BUILT_IN_HARNESSES,
  HarnessName,
  messageOf,
  ApiFormat,
  tryValidate,
  type InstalledHarness,
  type RunnerHarness,
} from '#protocol';
import { shellScript, type Mount } from '#sandbox';
import { SetupError } from '#settings';
import { acp } from './acp/protocol.ts';
import type { ConversationOptions, HarnessProtocol } from './base/protocol.ts';
import { claudePrint } from './claude/one-shot.ts';
import { claudeStreamJson } from './claude/stream-json.ts';
import { codexAppServer } from './codex/app-server.ts';
import { codexExec } from './codex/one-shot.ts';
import { geminiAcp, geminiPrompt } from './gemini/protocols.ts';

const MOUNT_PATH = '/run/paddock/harnesses';
const NODE_FOLDER = '/run/paddock/node';
const FILE = 'harnesses.yaml';
const MAY_READ_INSTRUCTIONS =
  'The session has an untrusted repository, and ACP has no way to keep an agent from following its instruction files. Use a built-in harness, or trust the repository.';

/** Two of the three built-in programs need Node, which the sandbox's system may lack. It goes last on the system's PATH. */
export const withNode = (command: readonly string[]): string[] =>
  shellScript(`PATH=$PATH:${NODE_FOLDER}; exec "$@"`, ...command);

export const harnessMounts = (folder: string | undefined): Mount[] =>
  folder === undefined
    ? []
    : [
        { source: folder, path: MOUNT_PATH },
        { source: process.execPath, path: `${NODE_FOLDER}/node` },
      ];

/** A program as the folder describes it, before it has been run. */
export type HarnessCandidate = Omit<RunnerHarness, 'version' | 'problem'>;

const BUILT_IN = {
  codex: { paths: ['codex'], full: { protocol: codexAppServer, helpFlag: 'app-server' }, fallback: codexExec },
  'claude-code': {
    // The package links `claude` in an install script, which npm may not have run.
    paths: [`../@anthropic-ai/claude-code-linux-${process.arch}/claude`, 'claude'],
    full: { protocol: claudeStreamJson, helpFlag: '--input-format' },
    fallback: claudePrint,
  },
  gemini: {
    paths: ['gemini'],
    full: { protocol: geminiAcp, helpFlag: '--acp' },
    fallback: geminiPrompt,
  },
} satisfies Record<keyof typeof BUILT_IN_HARNESSES, unknown>;

const isBuiltIn = (name: string): name is keyof typeof BUILT_IN => Object.hasOwn(BUILT_IN, name);
const listOf = <T>(item: z.ZodType<T>) => z.preprocess((given) => [given].flat(), z.array(item).min(1));
const Scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);

const HarnessEntry = z.strictObject({
  command: listOf(Scalar).optional(),
  based_on: z.enum(['codex', 'claude-code', 'gemini']).optional(),
  one_shot: z.boolean().optional(),
  provider_types: listOf(ApiFormat).optional(),
  env: z.record(z.string().regex(/^[A-Za-z_]\w*$/), Scalar).optional(),
});
type HarnessEntry = z.infer<typeof HarnessEntry>;

function readEntries(folder: string): Record<string, HarnessEntry> {
  const path = join(folder, FILE);
  if (!existsSync(path)) return {};
  let document: unknown;
  try {
    document = parse(readFileSync(path, 'utf8'));
  } catch (error) {
    throw new SetupError(`${path}: ${messageOf(error)}`);
  }
  const entries = tryValidate(z.record(HarnessName, HarnessEntry), document ?? {}, FILE);
  if (!entries.ok) throw new SetupError(`${path}: ${entries.message}`);
  return entries.value;
}

/** Returns a program's path inside a sandbox, if the folder has the program. */
function locate(folder: string, program: string): string | undefined {
  const found = ['node_modules/.bin', 'bin', '.']
    .map((place) => join(place, program))
    .find((path) => existsSync(join(folder, path)));
  return found && join(MOUNT_PATH, found);
}

function expandVariables(text: string, { url, token, model }: ConversationOptions): string {
  const values: Record<string, string> = { MODEL_URL: url, MODEL_KEY: token, MODEL: model.id };
  return text.replaceAll(/\$\{(MODEL_URL|MODEL_KEY|MODEL)\}/g, (_whole, name: string) => values[name] ?? '');
}

function candidateOf(folder: string, name: string, entry: HarnessEntry): HarnessCandidate | [] {
  const [program, ...args] = entry.command ?? [];
  const given = program && (program.startsWith('/') ? program : (locate(folder, program) ?? program));
  const base = entry.based_on ?? (isBuiltIn(name) ? name : undefined);
  const wrong = (what: string) => new SetupError(`${join(folder, FILE)}: ${name}: ${what}`);
  if (name === 'native') throw wrong("is the name of Paddock's own loop. Choose another.");
  if (base) {
    if (entry.env ?? entry.provider_types)
      throw wrong(`takes no env or provider_types, since Paddock sets up ${base} itself.`);
    const found = given ?? BUILT_IN[base].paths.map((path) => locate(folder, path)).find(Boolean);
    const providerTypes = [BUILT_IN_HARNESSES[base].providerType];
    return found
      ? { name, base, oneShot: entry.one_shot ?? false, command: [found, ...args], env: {}, providerTypes }
      : [];
  }
  if (!given) throw wrong('needs a command, such as [my-agent, --acp], or based_on.');
  if (entry.one_shot) throw wrong('takes one_shot only with based_on, since an ACP agent has no such mode.');
  const { env = {}, provider_types: providerTypes = [...ApiFormat.options] } = entry;
  return { name, base: null, oneShot: false, command: [given, ...args], env, providerTypes };
}

/** The word in a built-in program's `--help` which shows that it has more than its one-shot mode. */
export const helpFlagOf = (base: keyof typeof BUILT_IN): string => BUILT_IN[base].full.helpFlag;

/** How to start a runner's program, and talk to it. */
export function launcherOf({ base, oneShot, command, env }: HarnessCandidate): {
  command: string[];
  protocol: HarnessProtocol;
} {
  if (base) return { command, protocol: oneShot ? BUILT_IN[base].fallback : BUILT_IN[base].full.protocol };
  const protocol = acp((options) => {
    if (options.untrusted) throw new Error(MAY_READ_INSTRUCTIONS);
    return {
      args: command.slice(1).map((word) => expandVariables(word, options)),
      env: Object.fromEntries(Object.entries(env).map(([key, value]) => [key, expandVariables(value, options)])),
    };
  });
  return { command: command.slice(0, 1), protocol };
}

export function describeHarness(harness: RunnerHarness): InstalledHarness {
  const { name, version, providerTypes, problem } = harness;
  const { protocol } = launcherOf(harness);
  const capabilities = { approvals: protocol.name !== 'one-shot', steering: protocol.steers };
  return { name, version, protocol: protocol.name, provider_types: providerTypes, capabilities, problem };
}

/** Throws a SetupError for a mistake in the folder's harnesses.yaml. */
export function readCandidates(folder: string | undefined): HarnessCandidate[] {
  if (folder === undefined) return [];
  if (!existsSync(folder)) throw new SetupError(`PADDOCK_HARNESSES_DIR: there is no folder ${folder}`);
  const entries = { codex: {}, 'claude-code': {}, gemini: {}, ...readEntries(folder) };
  return Object.entries(entries).flatMap(([name, entry]) => candidateOf(folder, name, entry));
}
