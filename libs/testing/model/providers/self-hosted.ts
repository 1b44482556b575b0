// Servers that users run themselves. What Ollama and llama.cpp say here was taken from the real programs.
import { deltasOf } from '../formats/format.ts';
import { rejectUnless, objects, RejectedRequest, string, type Json } from '../conversation/request.ts';
import { CHAT_PATH, chatVariant } from './chat-variant.ts';
import { checkMistralMessages } from './hosted.ts';
import { listOf, requireBearer, type FakeProvider } from './provider.ts';

const inReasoningField = (whole: string): Json[] => deltasOf(whole).map((reasoning) => ({ reasoning }));
const hasPart = (messages: Json[], wanted: string): boolean =>
  messages.some(({ content }) => objects(content).some(({ type }) => type === wanted));

const ollama = chatVariant({
  check({ model, reasoning_effort }, messages) {
    rejectUnless(!reasoning_effort, `"${string(model)}" does not support thinking`);
    rejectUnless(!hasPart(messages, 'file'), 'invalid message format');
  },
  overflow: null,
  reasoning: inReasoningField,
});

const vllm = chatVariant({
  check({ model }, messages) {
    if (/stral/i.test(string(model))) checkMistralMessages(messages);
  },
  reservesOutput: true,
  overflow: (tokens, window) => ({
    message: `This model's maximum context length is ${window} tokens. However, you requested ${tokens} tokens. Please reduce the length of the messages or completion.`,
  }),
  reasoning: inReasoningField,
});

const llamaCpp = chatVariant({
  check({ tools, model }, messages) {
    if (string(model).endsWith('text-only') && hasPart(messages, 'image_url'))
      throw new RejectedRequest('image input is not supported - hint: you may need to provide the mmproj', 500);
    JSON.stringify(tools, (key, value: unknown) => {
      const unanchored = key === 'pattern' && typeof value === 'string' && !/^\^.*\$$/.test(value);
      rejectUnless(!unanchored, "JSON schema conversion failed: Pattern must start with '^' and end with '$'");
      return value;
    });
  },
  overflow: (tokens, window) => ({
    message: `request (${tokens} tokens) exceeds the available context size (${window} tokens), try increasing it`,
    code: 'exceed_context_size_error',
  }),
});

export const SELF_HOSTED = {
  ollama: {
    authenticate: requireBearer,
    formats: [[CHAT_PATH, ollama]],
    routes: {
      'GET /v1/models': ({ model }) => listOf({ id: `${model}:latest`, owned_by: 'library' }),
      'GET /api/ps': ({ model, contextWindow, loaded }) => ({
        models: loaded ? [{ name: `${model}:latest`, context_length: contextWindow }] : [],
      }),
      'POST /api/show': () => ({
        capabilities: ['completion', 'tools'],
        model_info: { 'llama.context_length': 131_072 },
      }),
      'POST /api/generate'(state) {
        state.loaded = true;
        return { done: true, done_reason: 'load' };
      },
    },
  },
  vllm: {
    authenticate: requireBearer,
    formats: [[CHAT_PATH, vllm]],
    routes: {
      'GET /v1/models': ({ model, contextWindow }) =>
        listOf({ id: model, owned_by: 'vllm', max_model_len: contextWindow }),
    },
  },
  llama_cpp: {
    authenticate: requireBearer,
    formats: [[CHAT_PATH, llamaCpp]],
    routes: {
      'GET /v1/models': ({ model }) => listOf({ id: model, owned_by: 'llamacpp', meta: { n_ctx_train: 131_072 } }),
      'GET /props': ({ contextWindow }) => ({ default_generation_settings: { n_ctx: contextWindow } }),
    },
  },
} satisfies Record<string, FakeProvider>;
