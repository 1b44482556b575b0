// Azure and Vertex, which serve the makers' formats under routes and credentials of their own.
import { anthropic } from '../anthropic.ts';
import { chat } from '../chat.ts';
import type { Format } from '../format.ts';
import { google } from '../google.ts';
import { demand, object, objects, Refusal, type Json } from '../request.ts';
import { responses } from '../responses.ts';
import { chatVariant } from './chat-variant.ts';
import { bearerOf, type Service } from './service.ts';

/** The model behind every deployment that Azure lists. */
export const AZURE_BASE_MODEL = 'gpt-5';

const azureChat = chatVariant({
  check({ max_tokens }, _messages, { arrival: { path, url } }) {
    const version = url.searchParams.get('api-version');
    if (path.includes('/deployments/') && !version) throw new Refusal('Resource not found', 404);
    demand(path.includes('/deployments/') || !version, 'API version not supported');
    demand(
      max_tokens === undefined,
      "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    );
  },
});

/** Claude on a cloud, where the path names the model and the body names the version. */
export function claudeOnCloud(version: string, modelInPath: RegExp): Format {
  return {
    ...anthropic,
    read(body, sign, arrival) {
      demand(body.anthropic_version === version, 'anthropic_version: Field required');
      demand(body.model === undefined, 'model: Extra inputs are not permitted');
      return anthropic.read(
        { ...body, model: decodeURIComponent(modelInPath.exec(arrival.path)?.[1] ?? '') },
        sign,
        arrival,
      );
    },
  };
}

/** Vertex refuses ids on calls and results, and pairs them by their order. */
const vertexGemini: Format = {
  ...google,
  read(body, sign, arrival) {
    const numbered = (part: Json, id: string): Json => {
      const field = ['functionCall', 'functionResponse'].find((name) => part[name]);
      demand(!field || object(part[field]).id === undefined, `Unknown name "id" at 'contents.parts.${field}'`);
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
    return google.read({ ...body, contents }, sign, arrival);
  },
};

const LOCATION = '/v1/projects/scripted/locations/global';

export const CLOUDS = {
  azure: {
    authenticate(arrival, credentials) {
      const key = arrival.headers[arrival.path.startsWith('/anthropic/') ? 'x-api-key' : 'api-key'];
      // A key does for a bearer token only on the v1 routes.
      const bearer = arrival.path.includes('/v1/') || bearerOf(arrival) !== credentials.apiKey ? bearerOf(arrival) : '';
      if (!credentials.accepts(key ?? bearer))
        throw new Refusal('Access denied due to invalid subscription key or wrong API endpoint.', 401);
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
    authenticate(arrival, credentials) {
      if (!credentials.tokens.includes(bearerOf(arrival)) && arrival.headers['x-goog-api-key'] !== credentials.apiKey)
        throw new Refusal('Request had invalid authentication credentials.', 401);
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
} satisfies Record<string, Service>;
