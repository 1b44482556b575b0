// llama.cpp speaks the Responses format with fewer fields than the SDK requires, and requires one that the SDK omits.
import { at, isObject, listAt, parseJson } from '#protocol';
import { rewritingData } from './data-lines.ts';

export const normalizeResponses =
  (send: typeof fetch): typeof fetch =>
  async (url, init) => {
    const request = typeof init?.body === 'string' ? parseJson(init.body) : undefined;
    for (const item of listAt(request, 'input').filter(isObject))
      if (item.role === 'assistant') item.type ??= 'message';
    const response = await send(url, { ...init, body: JSON.stringify(request) });
    const events = rewritingData(completingEvents(Number(at(request, 'max_output_tokens'))));
    return new Response(response.body?.pipeThrough(events), { headers: response.headers });
  };

function completingEvents(maxOutputTokens: number): (data: string) => object | null {
  const indexes = new Map<unknown, number>();
  return (data) => {
    // Only OpenAI's own events have sequence numbers, and those events are complete.
    const event = data.includes('"sequence_number":') ? null : parseJson(data);
    if (!isObject(event)) return null;
    const { item, response } = event;
    if (isObject(item)) item.id ??= item.call_id;
    const id = event.item_id ?? at(item, 'id');
    if (id !== undefined) {
      if (!indexes.has(id)) indexes.set(id, indexes.size);
      event.output_index ??= indexes.get(id);
    }
    if (isObject(response)) {
      response.created_at ??= 0;
      response.model ??= '';
      // The server calls a reply completed even when the output limit has cut it off.
      if (Number(at(response, 'usage', 'output_tokens')) >= maxOutputTokens)
        response.incomplete_details ??= { reason: 'max_output_tokens' };
    }
    return event;
  };
}
