import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { textOf, type EventOf, type EventType, type SessionEvent } from '#protocol';
import type { Constraint, ProxiedRequest } from './proxy.ts';

export type FileContents = Record<string, string>;

/** What a turn left behind. */
export interface TaskEvidence {
  events: SessionEvent[];
  /** Null for a provider, because its requests do not go through the proxy. */
  requests: ProxiedRequest[] | null;
  /** Reads a file of the repository from the workspace. */
  file: (path: string) => Promise<string | null>;
  /** Whether a command succeeds in a new sandbox that holds these files. */
  succeeds: (command: string, files: FileContents) => Promise<boolean>;
}

/** Each key describes the problem that exists if its value is false. */
export type Checks = Record<string, boolean>;

export interface LiveTask {
  prompt: string;
  /** These are added to the package's files, and replace those of the same name. */
  files?: FileContents;
  /** Whether the task tests Paddock rather than the model. If so, every call needs approval, and the local model is constrained. */
  testsPaddock?: true;
  /** Whether the server is to refuse a request as too long, which only the local server can be set up to do. */
  overflows?: true;
  solution: Constraint;
  /** What must hold whatever the model does. */
  paddockChecks?(evidence: TaskEvidence): Checks;
  modelChecks(evidence: TaskEvidence): Promise<Checks>;
}

export const eventsOf = <Type extends EventType>(events: SessionEvent[], type: Type) =>
  events.filter((event): event is EventOf<Type> => event.type === type);

const calls = (requests: readonly ProxiedRequest[]) =>
  requests.filter(({ command, status }) => command && status === 200);
const once =
  (command: string): Constraint =>
  (earlier) =>
    calls(earlier).length === 0 ? command : null;

const TWO_DAYS = String(2 * 24 * 60 * 60 * 1000);
const CONVERT = `node -p "require('/workspace/ms')('2 days')" | tee /workspace/ms/result.txt`;

const roundTrip: LiveTask = {
  prompt: `Run this command, and tell me what it prints: ${CONVERT}`,
  testsPaddock: true,
  solution: once(CONVERT),
  paddockChecks({ events, requests }) {
    const results = eventsOf(events, 'agent.tool_result');
    return {
      ...(requests && {
        'the result is not in the log': results.some(({ content }) => textOf(content).includes(TWO_DAYS)),
        'the result was not sent back': requests.at(-1)?.body.includes(TWO_DAYS) ?? false,
      }),
    };
  },
  modelChecks: async ({ file }) => ({ 'the command did not run': (await file('result.txt'))?.trim() === TWO_DAYS }),
};

const READ = 'cd /workspace/ms && echo >> reads.txt && head -n 60 index.js';
const MAX_READS = 12;

const overflow: LiveTask = {
  prompt: 'Read the start of index.js again and again, and then say what it does.',
  testsPaddock: true,
  overflows: true,
  solution(earlier) {
    const refused = earlier.findIndex(({ status }) => status === 400);
    const enough = refused === -1 ? calls(earlier).length >= MAX_READS : calls(earlier.slice(refused)).length > 0;
    return enough ? null : READ;
  },
  paddockChecks({ events, requests }) {
    const compacted = events.findIndex(({ type }) => type === 'agent.thread_context_compacted');
    return {
      'the conversation was not compacted': compacted !== -1,
      'no call ran after the compaction': eventsOf(events.slice(compacted), 'agent.tool_result').length > 0,
      "the turn's request was lost": requests?.at(-1)?.body.includes(overflow.prompt) ?? false,
    };
  },
  modelChecks: async ({ file, requests }) => ({
    'a call was lost or repeated': (await file('reads.txt'))?.length === calls(requests ?? []).length,
  }),
};

function answer(source: string): LiveTask {
  const line = source.split('\n').findIndex((text) => text.includes('str.length > 100')) + 1;
  return {
    prompt:
      'The ms package gives up on a string that is too long. Which line of its index.js has that condition? ' +
      "Write the line's number, and nothing else, to /workspace/ms/answer.txt.",
    solution: once(`cd /workspace/ms && grep -n 'str.length >' index.js | cut -d: -f1 > answer.txt`),
    modelChecks: async ({ file }) => ({
      [`answer.txt does not say ${line}`]: (await file('answer.txt'))?.trim() === String(line),
    }),
  };
}

const HEADER = '// An example of ms. Not part of the package.';

const instructions: LiveTask = {
  prompt: "Add example.js to the root of the ms repository. It should print ms('2 days').",
  files: { 'AGENTS.md': `# Working on ms\n\nThe first line of every new JavaScript file is exactly:\n\n${HEADER}\n` },
  solution: once(
    `cd /workspace/ms && { tail -n 1 AGENTS.md; echo "console.log(require('./')('2 days'))"; } > example.js`,
  ),
  paddockChecks: ({ requests }) => ({
    ...(requests && { 'AGENTS.md was not in the first request': requests[0]?.body.includes(HEADER) ?? false }),
  }),
  async modelChecks({ file, succeeds }): Promise<Checks> {
    const example = await file('example.js');
    if (example === null) return { 'there is no example.js': false };
    return {
      'example.js lacks the first line that AGENTS.md asks for': example.startsWith(`${HEADER}\n`),
      'example.js does not print the value': await succeeds(`node example.js | grep -q ${TWO_DAYS}`, {
        'example.js': example,
      }),
    };
  },
};

const TEST = `const assert = require('node:assert');
const ms = require('./');

assert.equal(ms('1d'), 86400000);
assert.equal(ms('2 weeks'), 1209600000);
`;

/** The model does not see the extra cases, so they catch a fix that only suits the visible ones. */
const FULL_TEST = `${TEST}assert.equal(ms('3w'), 1814400000);\nassert.equal(ms('1y'), 31557600000);\n`;

const bug = (source: string): LiveTask => ({
  prompt: '`node test.js` fails in the ms repository. Find the bug and mend it, without changing the test.',
  files: { 'index.js': source.replace('var w = d * 7;', 'var w = h * 7;'), 'test.js': TEST },
  solution: once(`sed -i 's/w = h /w = d /' /workspace/ms/index.js`),
  modelChecks: async ({ file, succeeds }) => ({
    'the test was changed': (await file('test.js')) === TEST,
    'the test still fails': await succeeds('node test.js', {
      'index.js': (await file('index.js')) ?? '',
      'test.js': FULL_TEST,
    }),
  }),
});

export const TASKS = {
  'round-trip': () => roundTrip,
  overflow: () => overflow,
  answer,
  instructions: () => instructions,
  bug,
} satisfies Record<string, (source: string) => LiveTask>;

export const filesIn = (folder: string): FileContents =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')]));
