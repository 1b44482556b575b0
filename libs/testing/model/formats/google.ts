import { allInput, deltasOf, type ScriptedFormat, type Sign } from './format.ts';
import {
  rejectUnless,
  type Json,
  messageOf,
  numberOrNull,
  object,
  objects,
  parseObject,
  type SeenImage,
  type SeenMessage,
  string,
  textOf,
} from '../conversation/request.ts';

const FOREIGN_CALL = 'skip_thought_signature_validator';
const FINISH_REASONS = { end: 'STOP', length: 'MAX_TOKENS', refusal: 'SAFETY' };
const STATUSES: Record<number, string> = {
  400: 'INVALID_ARGUMENT',
  401: 'UNAUTHENTICATED',
  403: 'PERMISSION_DENIED',
  404: 'NOT_FOUND',
  429: 'RESOURCE_EXHAUSTED',
  503: 'UNAVAILABLE',
};

/** The Gemini API, with Gemini 3's rule that the first call of each step is signed. */
export const google: ScriptedFormat = {
  error: (code, message, reason) => ({
    error: {
      code,
      message,
      status: STATUSES[code] ?? 'INTERNAL',
      ...(reason && { details: [{ '@type': 'type.googleapis.com/google.rpc.ErrorInfo', reason }] }),
    },
  }),
  outputLimit: (asked, cap) =>
    `Unable to submit request because it has a maxOutputTokens value of ${asked} but the supported range is from 1 (inclusive) to ${cap + 1} (exclusive).`,
  overflow: (tokens, window) => ({
    message: `The input token count (${tokens}) exceeds the maximum number of tokens allowed (${window}).`,
  }),

  read(body, sign, { path }) {
    const model = decodeURIComponent(/\/models\/(.+):/.exec(path)?.[1] ?? '');
    const messages = objects(body.contents).map(({ role, parts: given }) => {
      const parts = objects(given);
      rejectUnless(
        parts.every(({ text }) => text !== ''),
        'Unable to submit request because it must have a text parameter.',
      );
      return role === 'model' ? assistantOf(parts, model, sign) : userOf(parts);
    });
    const tools = objects(body.tools)
      .flatMap(({ functionDeclarations }) => objects(functionDeclarations))
      .map((tool) => ({
        name: string(tool.name),
        description: string(tool.description),
        inputSchema: object(tool.parameters ?? tool.parametersJsonSchema),
      }));
    const system = textOf(objects(object(body.systemInstruction).parts));
    return {
      model,
      system,
      messages,
      tools,
      maxOutputTokens: numberOrNull(object(body.generationConfig).maxOutputTokens),
    };
  },

  writer({ model }, usage, sign) {
    const chunk = (part: Json, fields: Json = {}) => ({
      candidates: [{ content: { role: 'model', parts: [part] }, index: 0, ...fields }],
      modelVersion: model,
    });
    let called = false;
    let malformed = false;
    return {
      open: () => [],
      text: (whole) => deltasOf(whole).map((text) => chunk({ text })),
      reasoning: (whole) => deltasOf(whole).map((text) => chunk({ text, thought: true })),
      call(name, json) {
        const args = parseObject(json);
        malformed ||= !args;
        if (!args) return [];
        const thoughtSignature = called ? undefined : sign(model, 'call');
        called = true;
        return [chunk({ functionCall: { name, args }, thoughtSignature })];
      },
      error: (message) => [google.error(503, message)],
      finish({ reason, raw }) {
        const finishReason =
          raw ?? (reason === 'end' && malformed ? 'MALFORMED_FUNCTION_CALL' : FINISH_REASONS[reason]);
        const last = chunk({ text: '', thoughtSignature: called ? undefined : sign(model, 'text') }, { finishReason });
        if (!usage) return [last];
        const usageMetadata = {
          promptTokenCount: allInput(usage),
          cachedContentTokenCount: usage.cacheRead,
          candidatesTokenCount: usage.output,
          totalTokenCount: allInput(usage) + usage.output,
        };
        return [{ ...last, usageMetadata }];
      },
    };
  },
};

function imagesOf(parts: Json[]): SeenImage[] {
  return parts
    .filter(({ inlineData }) => !inlineData || object(inlineData).mimeType !== 'application/pdf')
    .filter(({ inlineData }) => inlineData)
    .map(({ inlineData }) => ({
      mediaType: string(object(inlineData).mimeType),
      data: string(object(inlineData).data),
    }));
}

function assistantOf(parts: Json[], model: string, sign: Sign): SeenMessage {
  for (const { thoughtSignature, functionCall } of parts.filter((part) => part.thoughtSignature !== undefined)) {
    const expected = sign(model, functionCall ? 'call' : 'text');
    rejectUnless(thoughtSignature === expected || thoughtSignature === FOREIGN_CALL, 'Corrupted thought signature.');
  }
  const calling = parts.filter(({ functionCall }) => functionCall);
  rejectUnless(
    calling.length === 0 || calling[0]?.thoughtSignature,
    'Function call is missing a thought_signature in functionCall parts.',
  );
  return messageOf('assistant', {
    text: textOf(parts.filter(({ thought }) => !thought)),
    reasoning: parts.filter(({ thought }) => thought).map(({ text }) => string(text)),
    calls: calling
      .map(({ functionCall }) => object(functionCall))
      .map(({ id, name, args }) => ({ id: string(id), name: string(name), input: object(args) })),
  });
}

function userOf(parts: Json[]): SeenMessage {
  const results = parts
    .filter(({ functionResponse }) => functionResponse)
    .map(({ functionResponse }) => object(functionResponse))
    .map((result) => ({
      callId: string(result.id),
      text: ['content', 'output', 'error'].map((key) => string(object(result.response)[key])).join(''),
      images: imagesOf(objects(result.parts)),
      isError: false,
    }));
  if (results.length === 0) return messageOf('user', { text: textOf(parts), images: imagesOf(parts) });
  rejectUnless(results.length === parts.length, 'A function response turn must hold only function response parts.');
  return messageOf('tool', { results });
}
