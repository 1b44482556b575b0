import { randomUUID } from 'node:crypto';
import type { CreateProvider, EventOf, SessionEvent } from '#protocol';
import { bash, message, says, sseFrames, toolset, type Stack, type TestSession } from '#testing';
import { GitHost } from '../network/git.fixture.ts';
import { serve } from './loopback.ts';
import type { ProxiedRequest } from './proxy.ts';
import type { TaskEvidence, FileContents, LiveTask } from './tasks.ts';
import { approvalFaults, failed, judgeLog } from './verdict.ts';

/** A sandbox has its own 127.0.0.1, so the repository is served at another loopback address. */
export const GIT_ADDRESS = '127.0.1.2';

export interface ModelTarget {
  provider: Omit<CreateProvider, 'name'>;
  model: string;
  maxSteps: number;
  /** The proxy adds to this during the turn. It is null if there is no proxy. */
  requests: ProxiedRequest[] | null;
}

export interface TaskResult {
  ended: EventOf<'turn.ended'>;
  events: SessionEvent[];
  /** The model's context window, as Paddock lists it. */
  contextWindow: number | undefined;
  /** What Paddock or the protocol got wrong. */
  faults: string[];
  /** What the model got wrong. */
  mistakes: string[];
}

/** Runs one turn, as a new tenant, on a repository that holds `source` and the task's files. */
export async function runTask(
  stack: Stack,
  task: LiveTask,
  source: FileContents,
  target: ModelTarget,
): Promise<TaskResult> {
  const token = randomUUID();
  const git = new GitHost(token);
  git.commit('ms', { ...source, ...task.files });
  const host = await serve(GIT_ADDRESS, git.answer);
  try {
    const tenant = await stack.tenant({ provider: null });
    await tenant.http.call('createProvider', { body: { name: 'live', ...target.provider } });
    const model = `live/${target.model}`;
    const listed = (await tenant.http.call('listModels')).data.find(({ id }) => id === model);
    const session = await tenant.session({
      agent: await tenant.agent({
        model,
        tools: toolset(task.testsPaddock ? 'always_ask' : 'always_allow'),
        paddock: { max_steps: target.maxSteps },
      }),
      resources: [{ type: 'github_repository', url: `${host.url}/ms`, authorization_token: token }],
    });
    const { ended, deltas } = await follow(session, task.prompt);

    const events = await session.events();
    const evidence: TaskEvidence = {
      events,
      requests: target.requests,
      file: (path) => session.file(`ms/${path}`),
      succeeds: (command, files) => succeeds(stack, command, { ...source, ...files }),
    };
    const { faults, mistakes } = judgeLog(events);
    const spoke = events.some(({ type }) => type === 'agent.message');
    faults.push(
      ...failed({ 'no text reached the client live': !spoke || deltas > 0, ...task.paddockChecks?.(evidence) }),
      ...(task.testsPaddock ? approvalFaults(events) : []),
    );
    return {
      ended,
      events,
      contextWindow: listed?.context_window,
      faults,
      mistakes: [...mistakes, ...failed(await task.modelChecks(evidence))],
    };
  } finally {
    host.close();
  }
}

/** Sends the prompt and reads the turn as a client does, allowing every approval. */
async function follow(session: TestSession, prompt: string) {
  const query = { extensions: true, event_deltas: 'agent.message' };
  const stream = await session.http.fetch('streamEvents', { params: session.params, query });
  await session.post(message(prompt));
  let deltas = 0;
  for await (const frame of sseFrames(stream)) {
    const event = frame.data as SessionEvent;
    if (frame.event === 'event_delta') deltas++;
    else if (event?.type === 'approval.requested') await session.decide({ id: event.approval_id }, 'allow');
    else if (event?.type === 'turn.ended') return { ended: event, deltas };
  }
  throw new Error('The stream ended before the turn did.');
}

/** What a model wrote must not run on the host, so the scripted model runs it in a new session. */
async function succeeds(stack: Stack, command: string, files: FileContents): Promise<boolean> {
  const writes = Object.entries(files).map(
    ([name, text]) => `base64 -d <<< '${Buffer.from(text).toString('base64')}' > ${name}`,
  );
  const tenant = await stack.tenant();
  stack.model.script(bash(writes.join(' && ')), bash(command), says('Done.'));
  const session = await tenant.start('Check.', { agent: await tenant.agent() });
  await session.ended();
  const [written, ran] = await session.results();
  if (written?.isError || ran?.outcome !== 'ran')
    throw new Error(`The check could not run: ${written?.text} ${ran?.text}`);
  return !ran.isError;
}
