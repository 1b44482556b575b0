// Amazon Bedrock: Claude's own format and the Converse API, both in AWS's binary event stream.
import { createRequire } from 'node:module';
import { deltasOf, freshId, type ScriptedFormat } from '../formats/format.ts';
import {
  blocksOf,
  rejectUnless,
  messageOf,
  numberOrNull,
  object,
  objects,
  string,
  textOf,
  type Json,
  type SeenMessage,
} from '../conversation/request.ts';
import { claudeOnCloud } from './clouds.ts';
import { bearerOf, type FakeProvider } from './provider.ts';

const STOP_REASONS = { end: 'end_turn', length: 'max_tokens', refusal: 'content_filtered' };
const MODEL_IN_PATH = /^\/model\/([^/]+)\//;

/** AWS's own encoder, loaded at first use since few tests need it. */
function message(kind: 'event' | 'exception', name: string, payload: unknown): Uint8Array {
  const { EventStreamCodec } = createRequire(import.meta.url)(
    '@smithy/eventstream-codec',
  ) as typeof import('@smithy/eventstream-codec');
  const codec = new EventStreamCodec(String, (text) => Buffer.from(text));
  const header = (value: string) => ({ type: 'string' as const, value });
  return codec.encode({
    headers: {
      ':message-type': header(kind),
      [`:${kind}-type`]: header(name),
      ':content-type': header('application/json'),
    },
    body: Buffer.from(JSON.stringify(payload)),
  });
}

const onBedrock = {
  contentType: 'application/vnd.amazon.eventstream',
  error: (_status, said) => ({ message: said }),
  overflow: () => ({ message: 'Input is too long for requested model.' }),
  outputLimit: (_asked, cap) => `The maximum tokens you requested exceeds the model limit of ${cap}.`,
} satisfies Partial<ScriptedFormat>;

const claude: ScriptedFormat = {
  ...claudeOnCloud('bedrock-2023-05-31', MODEL_IN_PATH),
  ...onBedrock,
  frame: (event) =>
    object(event).type === 'error'
      ? message('exception', 'serviceUnavailableException', object(event).error)
      : message('event', 'chunk', { bytes: Buffer.from(JSON.stringify(event)).toString('base64') }),
};

const fieldsOf = (blocks: Json[], name: string): Json[] =>
  blocks.flatMap((block) => (block[name] ? [object(block[name])] : []));

function messageIn({ role, content }: Json, model: string): SeenMessage {
  const blocks = blocksOf(content);
  rejectUnless(
    blocks.every(({ text }) => text !== ''),
    'The text field in the ContentBlock object is blank.',
  );
  const results = fieldsOf(blocks, 'toolResult').map((result) => ({
    callId: string(result.toolUseId),
    text: textOf(objects(result.content)),
    images: [],
    isError: false,
  }));
  rejectUnless(
    results.length === 0 || results.length === blocks.length,
    'Conversation blocks and tool result blocks cannot be provided in the same turn.',
  );
  const calls = fieldsOf(blocks, 'toolUse').map(({ toolUseId, name, input }) => ({
    id: string(toolUseId),
    name: string(name),
    input: object(input),
  }));
  rejectUnless(
    !model.includes('mistral.') || calls.every(({ id }) => /^[a-zA-Z0-9]{9}$/.test(id)),
    'toolUseId failed to satisfy constraint',
  );
  const images = fieldsOf(blocks, 'image').map(({ format, source }) => ({
    mediaType: `image/${string(format)}`,
    data: string(object(source).bytes),
  }));
  const seen = role === 'assistant' ? 'assistant' : results.length > 0 ? 'tool' : 'user';
  return messageOf(seen, { text: textOf(blocks), calls, results, images });
}

const converse: ScriptedFormat = {
  ...onBedrock,
  frame(event) {
    const [name = '', payload] = Object.entries(event)[0] ?? [];
    return message(name.endsWith('Exception') ? 'exception' : 'event', name, payload);
  },

  read(body, _sign, { path }) {
    const model = decodeURIComponent(MODEL_IN_PATH.exec(path)?.[1] ?? '');
    const tools = fieldsOf(objects(object(body.toolConfig).tools), 'toolSpec');
    return {
      model,
      system: textOf(objects(body.system)),
      messages: objects(body.messages).map((each) => messageIn(each, model)),
      tools: tools.map(({ name, description, inputSchema }) => ({
        name: string(name),
        description: string(description),
        inputSchema: object(object(inputSchema).json),
      })),
      maxOutputTokens: numberOrNull(object(body.inferenceConfig).maxTokens),
    };
  },

  writer(_request, usage) {
    let contentBlockIndex = -1;
    let called = false;
    const block = (deltas: Json[], finished = true, start?: Json): object[] => {
      contentBlockIndex++;
      return [
        ...(start ? [{ contentBlockStart: { contentBlockIndex, start } }] : []),
        ...deltas.map((delta) => ({ contentBlockDelta: { contentBlockIndex, delta } })),
        ...(finished ? [{ contentBlockStop: { contentBlockIndex } }] : []),
      ];
    };
    return {
      open: () => [{ messageStart: { role: 'assistant' } }],
      text: (whole) => block(deltasOf(whole).map((text) => ({ text }))),
      reasoning: (whole, finished) =>
        block(
          deltasOf(whole).map((text) => ({ reasoningContent: { text } })),
          finished,
        ),
      call(name, json, finished) {
        called = true;
        const start = { toolUse: { toolUseId: freshId('tu'), name } };
        return block(
          deltasOf(json).map((input) => ({ toolUse: { input } })),
          finished,
          start,
        );
      },
      error: (said) => [{ serviceUnavailableException: { message: said } }],
      finish({ reason, raw }) {
        const counts = usage && {
          inputTokens: usage.input,
          outputTokens: usage.output,
          cacheReadInputTokens: usage.cacheRead,
          cacheWriteInputTokens: usage.cacheWrite,
        };
        const stopReason = raw ?? (reason === 'end' && called ? 'tool_use' : STOP_REASONS[reason]);
        return [{ messageStop: { stopReason } }, { metadata: { usage: counts } }];
      },
    };
  },
};

export const bedrock: FakeProvider = {
  authenticate(rawRequest, credentials) {
    if (bearerOf(rawRequest) !== credentials.apiKey) credentials.requireAwsSignature(rawRequest);
  },
  formats: [
    [/^\/model\/[^/]+\/invoke-with-response-stream$/, claude],
    [/^\/model\/[^/]+\/converse-stream$/, converse],
  ],
};
