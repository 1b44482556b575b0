// The four providers that each format is named after.
import { anthropic } from '../formats/anthropic.ts';
import { chat } from '../formats/chat.ts';
import { google } from '../formats/google.ts';
import { RejectedRequest } from '../conversation/request.ts';
import { responses } from '../formats/responses.ts';
import { listOf, requireBearer, type FakeProvider } from './provider.ts';

const bareListing: FakeProvider['routes'] = {
  'GET /v1/models': ({ model }) => listOf({ id: model, owned_by: 'scripted' }),
};

export const FIRST_PARTY = {
  anthropic: {
    authenticate({ headers }, credentials) {
      if (!credentials.accepts(headers['x-api-key'])) throw new RejectedRequest('invalid x-api-key', 401);
    },
    formats: [[/^\/v1\/messages$/, anthropic]],
    routes: {
      'GET /v1/models': ({ model: id, contextWindow, maxOutputTokens }) => ({
        data: [{ type: 'model', id, display_name: id, max_input_tokens: contextWindow, max_tokens: maxOutputTokens }],
        has_more: false,
      }),
    },
  },
  google: {
    authenticate({ headers }, credentials) {
      if (!credentials.accepts(headers['x-goog-api-key']))
        throw new RejectedRequest('API key not valid. Please pass a valid API key.', 400, 'API_KEY_INVALID');
    },
    formats: [[/^\/v1beta\/models\/.+:streamGenerateContent$/, google]],
    routes: {
      'GET /v1beta/models': ({ model, contextWindow, maxOutputTokens }) => ({
        models: [{ name: `models/${model}`, inputTokenLimit: contextWindow, outputTokenLimit: maxOutputTokens }],
      }),
    },
  },
  openai: { authenticate: requireBearer, formats: [[/^\/v1\/responses$/, responses]], routes: bareListing },
  openai_compatible: {
    authenticate: requireBearer,
    formats: [[/^\/v1\/chat\/completions$/, chat]],
    routes: bareListing,
  },
} satisfies Record<string, FakeProvider>;
