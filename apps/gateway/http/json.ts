import { messageOf, nestsDeeperThan, Refusal, storable } from '#protocol';

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** JSON from a client, with text that Postgres can store. `subject` names it in a refusal. */
export function readJson(bytes: Uint8Array, maxDepth: number, subject: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(utf8.decode(bytes));
  } catch (error) {
    // V8 quotes the text around the mistake, which could be a provider's key.
    const cause = messageOf(error).replace(/, (\.\.\.)?".*is not valid JSON$/s, '');
    throw new Refusal('invalid_request', `${subject}: is not valid JSON in UTF-8 (${cause}).`);
  }
  if (nestsDeeperThan(value, maxDepth)) {
    throw new Refusal(
      'invalid_request',
      `${subject}: nests deeper than ${maxDepth} levels (PADDOCK_MAX_JSON_DEPTH). Flatten it.`,
    );
  }
  return storable(value);
}
