import { z } from 'zod';

/** The four wire formats, each named after the provider type that it comes from. */
export const ApiFormat = z.enum(['anthropic', 'openai', 'google', 'openai_compatible']);
export type ApiFormat = z.infer<typeof ApiFormat>;

export const ProviderType = z.enum([
  'anthropic',
  'openai',
  'google',
  'bedrock',
  'vertex',
  'azure',
  'openrouter',
  'deepseek',
  'mistral',
  'ollama',
  'vllm',
  'llama_cpp',
  'openai_compatible',
]);
export type ProviderType = z.infer<typeof ProviderType>;

interface ProviderTypeInfo {
  label: string;
  /** The default `base_url` or, with `needsUrl`, an example of one. */
  url: string;
  needsUrl?: true;
  /** It runs on the user's own machines, so it charges nothing for tokens and may need no key. */
  selfHosted?: true;
}

export const PROVIDER_TYPES: Record<ProviderType, ProviderTypeInfo> = {
  anthropic: { label: 'Anthropic', url: 'https://api.anthropic.com/v1' },
  openai: { label: 'OpenAI', url: 'https://api.openai.com/v1' },
  google: { label: 'Google Gemini', url: 'https://generativelanguage.googleapis.com/v1beta' },
  bedrock: { label: 'Amazon Bedrock', url: 'https://bedrock-runtime.us-east-1.amazonaws.com', needsUrl: true },
  vertex: {
    label: 'Google Vertex AI',
    url: 'https://aiplatform.googleapis.com/v1/projects/PROJECT/locations/global',
    needsUrl: true,
  },
  azure: { label: 'Azure OpenAI or Foundry', url: 'https://RESOURCE.openai.azure.com', needsUrl: true },
  openrouter: { label: 'OpenRouter', url: 'https://openrouter.ai/api/v1' },
  deepseek: { label: 'DeepSeek', url: 'https://api.deepseek.com/v1' },
  mistral: { label: 'Mistral', url: 'https://api.mistral.ai/v1' },
  ollama: { label: 'Ollama', url: 'http://localhost:11434/v1', selfHosted: true },
  vllm: { label: 'vLLM', url: 'http://localhost:8000/v1', needsUrl: true, selfHosted: true },
  llama_cpp: { label: 'llama.cpp', url: 'http://localhost:8081/v1', needsUrl: true, selfHosted: true },
  openai_compatible: { label: 'Another OpenAI-compatible server', url: 'https://llm.example.com/v1', needsUrl: true },
};
