import { checkImages } from './images.ts';
import { type Conversation, rejectUnless, type SeenImage, type SeenMessage } from './request.ts';

const TOOL_NAME = /^[A-Za-z_][\w-]{0,63}$/;
const CALL_ID = /^[\w-]{1,40}$/;
const TOKENS_AN_IMAGE = 1000;

/** Checks every rule that some real provider has. They apply in all formats, because a session may change its model. */
export function checkConversation({ messages, tools }: Conversation): void {
  for (const { name, inputSchema } of tools) {
    rejectUnless(TOOL_NAME.test(name), `tools: the name ${JSON.stringify(name)} does not match ${TOOL_NAME.source}`);
    rejectUnless((inputSchema.type ?? 'object') === 'object', `tools: the schema of ${name} must have the type object`);
  }
  rejectUnless(new Set(tools.map(({ name }) => name)).size === tools.length, 'tools: Tool names must be unique.');
  rejectUnless(messages[0]?.role === 'user', 'messages: the first message must use the user role');
  rejectUnless(
    messages.at(-1)?.role !== 'assistant',
    'messages: the conversation must not end with an assistant message',
  );

  checkImages(messages.flatMap(imagesOf));

  const ids = new Set<string>();
  for (const [index, message] of messages.entries()) {
    const place = `messages.${index}`;
    const { role, text, images, calls, results } = message;
    const previous = messages[index - 1];
    rejectUnless(
      /\S/.test(text) || images.length + calls.length + results.length > 0,
      `${place}: content must not be empty`,
    );
    rejectUnless(role !== previous?.role, `${place}: roles must alternate`);
    rejectUnless(
      results.every((result) => result.text || result.images.length > 0),
      `${place}: a tool result must not be empty`,
    );

    const asked = (previous?.calls ?? []).map(({ id }) => id).join(', ');
    const answered = results.map(({ callId }) => callId).join(', ');
    rejectUnless(
      asked === answered,
      `${place}: the calls [${asked}] need their results next and in order, not [${answered}]`,
    );
    for (const { id, name } of calls) {
      rejectUnless(tools.length > 0, `${place}: a request with tool calls must define tools`);
      rejectUnless(
        TOOL_NAME.test(name),
        `${place}: the name ${JSON.stringify(name)} does not match ${TOOL_NAME.source}`,
      );
      rejectUnless(CALL_ID.test(id), `${place}: the id ${JSON.stringify(id)} does not match ${CALL_ID.source}`);
      rejectUnless(!ids.has(id), `${place}: tool call ids must be unique`);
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
