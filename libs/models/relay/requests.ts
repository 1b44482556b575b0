// What an agent program may ask of a provider: the session's model, with tools that run in the sandbox, and nothing stored.
import { at, listAt, type ApiFormat } from '#protocol';

type Json = Record<string, unknown>;

export interface ProgramRequest {
  /** The path, with its query. */
  path: string;
  body: Json;
  headers: Record<string, string | string[] | undefined>;
}

export interface RelayRequest {
  /** The path after the provider's base URL. */
  path: string;
  body: Json;
  headers: Record<string, string>;
  streamed: boolean;
}

interface RelayFormat {
  /** Captures the model, if the path names it. */
  path: RegExp;
  /** Fields that are removed, since they would use the provider's own tools or storage, or a tier with another price. */
  dropped: string;
  /** Whether a tool is one that the program runs itself. */
  isLocal(tool: unknown): boolean;
  fixed?(body: Json): Json;
  /** Appends a user message to the request. */
  followedBy(body: Json, text: string): Json;
}

const typeIn = (types: string) => (tool: unknown) =>
  types.split(' ').some((type) => type === (at(tool, 'type') ?? 'custom'));
const appended = (body: Json, list: string, item: Json): Json => ({ ...body, [list]: [...listAt(body, list), item] });
const isLocalForOpenAi = (tool: unknown): boolean =>
  typeIn('function custom namespace local_shell apply_patch')(tool) || at(tool, 'execution') === 'client';

const FORMATS: Record<ApiFormat, RelayFormat> = {
  anthropic: {
    path: /^\/v1\/messages$/,
    dropped: 'mcp_servers container service_tier speed inference_geo fallbacks',
    isLocal: typeIn('custom'),
    followedBy: (body, text) => appended(body, 'messages', { role: 'user', content: [{ type: 'text', text }] }),
  },
  openai: {
    path: /^\/v1\/responses$/,
    dropped: 'previous_response_id conversation prompt background service_tier',
    isLocal: isLocalForOpenAi,
    fixed: (body) => ({
      store: false,
      // Codex sends some models their tools among the input.
      ...(Array.isArray(body['input']) && {
        input: listAt(body, 'input').map((item) =>
          Array.isArray(at(item, 'tools'))
            ? { ...(item as Json), tools: listAt(item, 'tools').filter(isLocalForOpenAi) }
            : item,
        ),
      }),
    }),
    followedBy: (body, text) =>
      appended(body, 'input', { type: 'message', role: 'user', content: [{ type: 'input_text', text }] }),
  },
  google: {
    path: /^\/v1(?:beta)?\/models\/(.+):(?:streamG|g)enerateContent$/,
    dropped: 'model cachedContent cached_content serviceTier service_tier',
    isLocal: (tool) => Object.keys(tool ?? {}).every((key) => /^function_?declarations$/i.test(key)),
    followedBy: (body, text) => appended(body, 'contents', { role: 'user', parts: [{ text }] }),
  },
  openai_compatible: {
    path: /^\/v1\/chat\/completions$/,
    dropped: 'models route plugins web_search_options service_tier store',
    isLocal: typeIn('function custom'),
    fixed: (body) => (body['stream'] ? { stream_options: { include_usage: true } } : {}),
    followedBy: (body, content) => appended(body, 'messages', { role: 'user', content }),
  },
};

const PASSED_HEADERS = /^(anthropic-(version|beta)|openai-beta|x-codex-beta-features|x-openai-internal-.*)$/;
/** These fields hold what the model or a tool wrote, so any key may occur in them. */
const DATA = /^(input_schema|parameters|parametersJsonSchema|schema|args|response|tools)$/;

/** Whether the request makes the provider fetch an address or a stored file, which the sandbox's network might not allow. */
function refersToRemoteContent(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object' || value === null || depth > 12) return false;
  return Object.entries(value).some(([key, item]) => {
    if (DATA.test(key) || (key === 'input' && depth > 0)) return false;
    if (typeof item === 'string' && /^((image_|file_)?url|file_?(id|uri))$/i.test(key))
      return !item.startsWith('data:');
    return refersToRemoteContent(item, depth + 1);
  });
}

/** Returns the request to send to the provider, or the reason to refuse it. */
export function toRelayRequest(
  type: ApiFormat,
  modelId: string,
  { path, body, headers }: ProgramRequest,
): RelayRequest | { status: number; refusal: string } {
  const format = FORMATS[type];
  const [bare = ''] = path.split('?');
  const match = format.path.exec(bare);
  if (!match) return { status: 404, refusal: `This token does not open ${bare.slice(0, 100)}.` };
  if (![modelId, encodeURIComponent(modelId)].includes(match[1] ?? String(body['model'])))
    return { status: 403, refusal: `This session may use only the model ${modelId}.` };
  if (refersToRemoteContent(body))
    return { status: 403, refusal: 'A request may not refer to an address or a stored file. Send the content itself.' };

  const dropped = format.dropped.split(' ');
  const kept = Object.fromEntries(Object.entries(body).filter(([key]) => !dropped.includes(key)));
  const tools = body['tools'] === undefined ? undefined : listAt(body, 'tools').filter((tool) => format.isLocal(tool));
  const streamed = type === 'google' ? bare.endsWith(':streamGenerateContent') : body['stream'] === true;
  const method = streamed ? 'streamGenerateContent?alt=sse' : 'generateContent';
  const passed = Object.entries(headers).flatMap(([name, value]) =>
    PASSED_HEADERS.test(name) && value ? [[name, String(value)] as const] : [],
  );
  return {
    path: type === 'google' ? `/models/${modelId}:${method}` : bare.slice('/v1'.length),
    body: { ...kept, tools, ...format.fixed?.(body) },
    headers: Object.fromEntries(passed),
    streamed,
  };
}

export const followedBy = (type: ApiFormat, request: RelayRequest, text: string): RelayRequest => ({
  ...request,
  body: FORMATS[type].followedBy(request.body, text),
});
