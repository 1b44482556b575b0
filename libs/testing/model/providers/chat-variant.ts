import { chat } from '../formats/chat.ts';
import type { RawRequest, ScriptedFormat, Sign } from '../formats/format.ts';
import type { ScriptedUsage } from '../conversation/replies.ts';
import { object, objects, type Json } from '../conversation/request.ts';

interface Variant extends Partial<ScriptedFormat> {
  /** The server's own rules, on top of those of Chat Completions. */
  check?(body: Json, messages: Json[], context: { sign: Sign; rawRequest: RawRequest }): void;
  /** The deltas that carry a block of reasoning, where that is not `reasoning_content`. */
  reasoning?(text: string, signature: string | null): Json[];
  /** Overrides fields of the usage. Such a server always reports usage, in the last chunk that has a choice. */
  usage?(usage: ScriptedUsage): Json;
}

/** Chat Completions, as one server speaks it. */
export function chatVariant(variant: Variant): ScriptedFormat {
  return {
    ...chat,
    read(body, sign, rawRequest) {
      variant.check?.(body, objects(body.messages), { sign, rawRequest });
      return chat.read(body, sign, rawRequest);
    },
    writer(request, usage, sign) {
      const body = { ...request.body, ...(variant.usage && { stream_options: { include_usage: true } }) };
      const plain = chat.writer({ ...request, body }, usage, sign);
      const [head] = plain.open();
      return {
        ...plain,
        reasoning: (text, finished) =>
          variant
            .reasoning?.(text, finished ? sign(request.model, text) : null)
            .map((delta) => ({ ...head, choices: [{ index: 0, delta, finish_reason: null }] })) ??
          plain.reasoning(text, finished),
        finish(stop) {
          const events = plain.finish(stop);
          if (!variant.usage || !usage) return events;
          const [last, counts] = events.map(object);
          return [{ ...last, usage: { ...object(counts?.usage), ...variant.usage(usage) } }, '[DONE]'];
        },
      };
    },
    ...variant,
  };
}

export const CHAT_PATH = /^\/v1\/chat\/completions$/;
