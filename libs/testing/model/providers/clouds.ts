// Azure and Vertex, which serve the first-party formats under routes and credentials of their own.
import { anthropic } from '../formats/anthropic.ts';
import { chat } from '../formats/chat.ts';
import type { ScriptedFormat } from '../formats/format.ts';
import { google } from '../formats/google.ts';
import { rejectUnless, object, objects, RejectedRequest, type Json } from '../conversation/request.ts';
import { responses } from '../formats/responses.ts';
import { chatVariant } from './chat-variant.ts';
import { bearerOf, type FakeProvider } from './provider.ts';

/** The model behind every deployment that Azure lists. */
export const AZURE_BASE_MODEL = 'gpt-5';

const azureChat = chatVariant({
  check({ max_tokens }, _messages, { rawRequest: { path, url } }) {
    const version = url.searchParams.get('api-version');
    if (path.includes('/deployments/') && !version) throw new RejectedRequest('Resource not found', 404);
    rejectUnless(path.includes('/deployments/') || !version, 'API version not supported');
    rejectUnless(
      max_tokens === undefined,
      "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    );
  },
});

/** Claude on a cloud, where the path names the model and the body names the version. */
export function claudeOnCloud(version: string, modelInPath: RegExp): ScriptedFormat {
  return {
    ...anthropic,
    read(body, sign, rawRequest) {
      rejectUnless(body.anthropic_version === version, 'anthropic_version: Field required');
      rejectUnless(body.model === undefined, 'model: Extra inputs are not permitted');
      return anthropic.read(
        { ...body, model: decodeURIComponent(modelInPath.exec(rawRequest.path)?.[1] ?? '') },
        sign,
        rawRequest,
      );
    },
  };
}

/** Vertex refuses ids on calls and results, and pairs them by their order. */
const vertexGemini: ScriptedFormat = {
  ...google,
  read(body, sign, rawRequest) {
    const numbered = (part: Json, id: string): Json => {
      const field = ['functionCall', 'functionResponse'].find((name) => part[name]);
      rejectUnless(!field || object(part[field]).id === undefined, `Unknown name "id" at 'contents.parts.${field}'`);
      return field ? { ...part, [field]: { ...object(part[field]), id } } : part;
    };
    const contents = objects(body.contents).map(({ role, parts }, index) => {
      let calls = 0;
      const step = role === 'model' ? index : index - 1;
      return {
        role,
        parts: objects(parts).map((part) => numbered(part, `c${step}_${part.text === undefined ? calls++ : 0}`)),
      };
    });
    return google.read({ ...body, contents }, sign, rawRequest);
  },
};

const LOCATION = '/v1/projects/scripted/locations/global';

export const CLOUDS = {
  azure: {
    authenticate(rawRequest, credentials) {
      const key = rawRequest.headers[rawRequest.path.startsWith('/anthropic/') ? 'x-api-key' : 'api-key'];
      // An API key is accepted as a bearer token only on the v1 routes.
      const bearer =
        rawRequest.path.includes('/v1/') || bearerOf(rawRequest) !== credentials.apiKey ? bearerOf(rawRequest) : '';
      if (!credentials.accepts(key ?? bearer))
        throw new RejectedRequest('Access denied due to invalid subscription key or wrong API endpoint.', 401);
    },
    formats: [
      [/^\/openai(\/v1)?\/responses$/, responses],
      [/^\/openai\/(v1|deployments\/[^/]+)\/chat\/completions$/, azureChat],
      [/^\/anthropic\/v1\/messages$/, anthropic],
    ],
    routes: {
      'GET /openai/deployments': ({ model }) => ({
        data: [{ object: 'deployment', id: model, model: AZURE_BASE_MODEL }],
      }),
    },
  },
  vertex: {
    basePath: LOCATION,
    authenticate(rawRequest, credentials) {
      if (
        !credentials.tokens.includes(bearerOf(rawRequest)) &&
        rawRequest.headers['x-goog-api-key'] !== credentials.apiKey
      )
        throw new RejectedRequest('Request had invalid authentication credentials.', 401);
    },
    formats: [
      [new RegExp(`^(${LOCATION}|/v1)/publishers/google/models/[^/]+:streamGenerateContent$`), vertexGemini],
      [
        new RegExp(`^${LOCATION}/publishers/anthropic/models/[^/]+:streamRawPredict$`),
        claudeOnCloud('vertex-2023-10-16', /models\/(.+):/),
      ],
      [new RegExp(`^${LOCATION}/endpoints/openapi/chat/completions$`), chat],
    ],
  },
} satisfies Record<string, FakeProvider>;
