import { checkImages } from './images.ts';
import { type Conversation, demand, type SeenImage, type SeenMessage } from './request.ts';

const TOOL_NAME = /^[A-Za-z_][\w-]{0,63}$/;
const CALL_ID = /^[\w-]{1,40}$/;
const TOKENS_AN_IMAGE = 1000;

/** What at least one real provider demands. Every format is held to all of it, as a session may change its model. */
export function checkConversation({ messages, tools }: Conversation): void {
  for (const { name, inputSchema } of tools) {
    demand(TOOL_NAME.test(name), `tools: the name ${JSON.stringify(name)} does not match ${TOOL_NAME.source}`);
    demand((inputSchema.type ?? 'object') === 'object', `tools: the schema of ${name} must have the type object`);
  }
  demand(new Set(tools.map(({ name }) => name)).size === tools.length, 'tools: Tool names must be unique.');
  demand(messages[0]?.role === 'user', 'messages: the first message must use the user role');
  demand(messages.at(-1)?.role !== 'assistant', 'messages: the conversation must not end with an assistant message');

  checkImages(messages.flatMap(imagesOf));

  const ids = new Set<string>();
  for (const [index, message] of messages.entries()) {
    const place = `messages.${index}`;
    const { role, text, images, calls, results } = message;
    const previous = messages[index - 1];
    demand(/\S/.test(text) || images.length + calls.length + results.length > 0, `${place}: content must not be empty`);
    demand(role !== previous?.role, `${place}: roles must alternate`);
    demand(
      results.every((result) => result.text || result.images.length > 0),
      `${place}: a tool result must not be empty`,
    );

    const asked = (previous?.calls ?? []).map(({ id }) => id).join(', ');
    const answered = results.map(({ callId }) => callId).join(', ');
    demand(
      asked === answered,
      `${place}: the calls [${asked}] need their results next and in order, not [${answered}]`,
    );
    for (const { id, name } of calls) {
      demand(tools.length > 0, `${place}: a request with tool calls must define tools`);
      demand(TOOL_NAME.test(name), `${place}: the name ${JSON.stringify(name)} does not match ${TOOL_NAME.source}`);
      demand(CALL_ID.test(id), `${place}: the id ${JSON.stringify(id)} does not match ${CALL_ID.source}`);
      demand(!ids.has(id), `${place}: tool call ids must be unique`);
      ids.add(id);
    }
  }
}

export function isWellFormed(value: unknown): boolean {
  if (typeof value === 'string') return value.isWellFormed();
  if (typeof value !== 'object' || value === null) return true;
  return Object.entries(value).every(([key, item]) => key.isWellFormed() && isWellFormed(item));
}

export const tokensOf = (characters: number): number => Math.ceil(characters / 4);

export function inputTokensOf({ system, messages, tools }: Conversation): number {
  const texts = messages.flatMap(({ text, reasoning, calls, results }) => [
    text,
    ...reasoning,
    ...calls.map(({ name, input }) => name + JSON.stringify(input)),
    ...results.map((result) => result.text),
  ]);
  const characters = [system, JSON.stringify(tools), ...texts].reduce((sum, text) => sum + text.length, 0);
  return tokensOf(characters) + messages.flatMap(imagesOf).length * TOKENS_AN_IMAGE;
}

function imagesOf({ images, results }: SeenMessage): SeenImage[] {
  return [...images, ...results.flatMap((result) => result.images)];
}
