import { routeOf } from './route.ts';

const AZURE = 'https://r.openai.azure.com';
const VERTEX = 'https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5';
const BEDROCK = 'https://bedrock-runtime.eu-west-1.amazonaws.com';

test.each([
  ['anthropic', null, 'm', 'anthropic https://api.anthropic.com/v1'],
  ['anthropic', 'https://a.example/v1/team/anthropic', 'm', 'anthropic https://a.example/v1/team/anthropic/v1'],
  ['openai', 'https://a.example/', 'm', 'openai https://a.example/v1'],
  ['openai', 'https://a.example/v1//', 'm', 'openai https://a.example/v1'],
  ['google', 'https://a.example/v1', 'm', 'google https://a.example/v1beta'],
  ['google', 'https://a.example/v1alpha/', 'm', 'google https://a.example/v1alpha'],
  ['openai_compatible', 'https://a.example/v1beta/openai/', 'm', 'compatible https://a.example/v1beta/openai'],
  ['openai_compatible', 'https://a.example/api/v4/chat/completions', 'm', 'compatible https://a.example/api/v4'],
  ['openai_compatible', 'https://api.deepseek.com', 'm', 'deepseek https://api.deepseek.com/v1'],
  ['openai_compatible', 'https://api.mistral.ai/v1', 'm', 'mistral https://api.mistral.ai/v1'],
  ['openrouter', 'https://openrouter.ai', 'm', 'compatible https://openrouter.ai/api/v1'],
  ['ollama', 'http://gpu:11434/api', 'm', 'compatible http://gpu:11434/v1'],

  ['azure', AZURE, 'gpt-5', `azure ${AZURE}/openai/v1`],
  ['azure', `${AZURE}/openai/v1/?api-version=2024-10-21`, 'gpt-5', `azure ${AZURE}/openai/v1`],
  [
    'azure',
    `${AZURE}/openai/responses?api-version=2025-04-01-preview`,
    'm',
    `azure ${AZURE}/openai 2025-04-01-preview`,
  ],
  ['azure', `${AZURE}/openai/deployments/d`, 'd', `compatible ${AZURE}/openai/deployments/d 2024-10-21`],
  ['azure', AZURE, 'claude-opus-5', `anthropic ${AZURE}/anthropic/v1`],
  ['azure', `${AZURE}/anthropic/v1/messages`, 'mine', `anthropic ${AZURE}/anthropic/v1`],
  ['azure', AZURE, 'DeepSeek-V3.2', `compatible ${AZURE}/openai/v1`],
  ['openai', AZURE, 'gpt-5', `azure ${AZURE}/openai/v1`],
  ['openai', `${AZURE}/openai/v1`, 'gpt-5', `openai ${AZURE}/openai/v1`],
  [
    'openai_compatible',
    'https://gw.example/openai/deployments/d/chat/completions?api-version=2025-01-01-preview',
    'd',
    'compatible https://gw.example/openai/deployments/d 2025-01-01-preview',
  ],

  ['vertex', VERTEX, 'gemini-3.5-flash', `vertexGemini ${VERTEX}/publishers/google`],
  ['vertex', `${VERTEX}/publishers/google`, 'claude-opus-5', `vertexClaude ${VERTEX}/publishers/anthropic/models`],
  ['vertex', VERTEX, 'meta/llama-4', `compatible ${VERTEX}/endpoints/openapi`],
  [
    'vertex',
    'https://aiplatform.googleapis.com',
    'gemini-3.5-flash',
    'vertexGemini https://aiplatform.googleapis.com/v1/publishers/google',
  ],
  [
    'google',
    `${VERTEX}/publishers/google/models/gemini-2.5-pro:generateContent`,
    'gemini-2.5-pro',
    `vertexGemini ${VERTEX}/publishers/google`,
  ],
  [
    'anthropic',
    `${VERTEX}/publishers/anthropic/models`,
    'claude-opus-5',
    `vertexClaude ${VERTEX}/publishers/anthropic/models`,
  ],

  ['bedrock', BEDROCK, 'eu.anthropic.claude-opus-5', `bedrockClaude ${BEDROCK}`],
  ['bedrock', `${BEDROCK}/model/x/converse`, 'amazon.nova-pro-v1:0', `bedrockConverse ${BEDROCK}`],
])('%s at %s asks for %s by %s', (type, baseUrl, modelId, expected) => {
  const { dialect, baseURL, apiVersion } = routeOf({ type, baseUrl }, { modelId });
  expect([dialect, baseURL, apiVersion].filter(Boolean).join(' ')).toBe(expected);
});
