import { afterAll, beforeAll, beforeEach } from '@jest/globals';
import type { CallResult, ContentPart, Message, ModelDelta, ModelRequest, ReplyPart, TextPart } from '#agent';
import { Egress } from '#egress';
import type { ProviderType } from '#protocol';
import { ScriptedModel, type Reply } from '#testing';
import { connectModel, preloadProviders, resolveModel, type ProviderConnection, type ProviderConfig } from './index.ts';

export const tool = (name: string) => ({
  name,
  description: 'A tool.',
  inputSchema: { type: 'object', properties: { command: { type: 'string' } } },
});
export const text = (words: string): TextPart => ({ type: 'text', text: words });
export const call = (command: string, name = 'bash'): ReplyPart => ({ type: 'call', name, input: { command } });
export const user = (...parts: (string | ContentPart)[]): Message => ({
  role: 'user',
  parts: parts.map((part) => (typeof part === 'string' ? text(part) : part)),
});

let lastId = 0;

/** A reply as the log gives it back: through JSON, with our own ids, and followed by its results. */
export function step(
  { parts: replied }: { parts: ReplyPart[] },
  origin: string | null,
  result: Pick<CallResult, 'parts' | 'isError'> = { parts: [text('done')], isError: false },
): Message[] {
  const parts = (JSON.parse(JSON.stringify(replied)) as ReplyPart[]).map((part) =>
    part.type === 'call' ? { ...part, id: `sevt_${String(++lastId).padStart(26, '0')}` } : part,
  );
  const results = parts.flatMap((part) =>
    part.type === 'call' ? { callId: part.id, name: part.name, ...result } : [],
  );
  const reply: Message = { role: 'assistant', parts, origin };
  return results.length > 0 ? [reply, { role: 'tool', results }] : [reply];
}

type Choices = Partial<ProviderConnection> & { id?: string; config?: Partial<ProviderConfig> };
type Asking = Partial<ModelRequest> & { signal?: AbortSignal; onDelta?: (delta: ModelDelta) => void };

/** A scripted server for the tests of a file, and models of any type that reach it. */
export function useProvider() {
  let server: ScriptedModel;
  const egress = new Egress({ privateHosts: [], resolve: () => Promise.resolve([]) });
  beforeAll(async () => {
    server = await ScriptedModel.start();
    await preloadProviders();
  });
  beforeEach(() => server.reset());
  afterAll(() => Promise.all([egress.close(), server.close()]));

  const access = () => ({ apiKey: server.apiKey, fetch: egress.fetchFor([server.host], 'tenant') });
  const configOf = (type: ProviderType, fields?: Partial<ProviderConfig>): ProviderConfig => ({
    id: type,
    name: 'p',
    type,
    baseUrl: server.urlOf(type),
    models: [],
    reported: {},
    shared: false,
    ...fields,
  });

  function connect(type: ProviderType, { id = 'm', config, ...connection }: Choices = {}) {
    const resolved = resolveModel(`p/${id}`, [configOf(type, config)], { demo: false });
    if (!resolved.ok) throw new Error(resolved.message);
    const model = connectModel(resolved, { ...access(), firstByteMs: 60_000, idleMs: 60_000, ...connection });
    return {
      origin: model.info.origin,
      ask(reply?: Reply, { signal = new AbortController().signal, onDelta = () => {}, ...request }: Asking = {}) {
        if (reply) server.script(reply);
        const defaults = {
          system: 'Be brief.',
          messages: [user('hi')],
          tools: [tool('bash')],
          maxOutputTokens: 8000,
          cacheKey: 'sesn_1',
        };
        return model.request({ ...defaults, ...request }, { signal, onDelta });
      },
    };
  }

  async function replaceServer(): Promise<void> {
    await server.close();
    server = await ScriptedModel.start();
  }

  const seen = () => server.requests.at(-1);
  return { server: () => server, egress, access, configOf, connect, replaceServer, seen };
}
