import type { DialectName } from '../providers/route.ts';
import type { Dialect } from './dialect.ts';

const LOADERS = {
  anthropic: async () => (await import('./anthropic.ts')).dialect,
  openai: async () => (await import('./openai.ts')).dialect,
  google: async () => (await import('./google.ts')).dialect,
  compatible: async () => (await import('./compatible.ts')).dialect,
  deepseek: async () => (await import('./deepseek.ts')).dialect,
  mistral: async () => (await import('./mistral.ts')).dialect,
  azure: async () => (await import('./azure.ts')).dialect,
  vertexClaude: async () => (await import('./vertex.ts')).claude,
  vertexGemini: async () => (await import('./vertex.ts')).gemini,
  bedrockClaude: async () => (await import('./bedrock.ts')).claude,
  bedrockConverse: async () => (await import('./bedrock.ts')).converse,
} satisfies Record<DialectName, () => Promise<Dialect>>;

const loaded = new Map<DialectName, Promise<Dialect>>();

/** Loads the provider's SDK at first use. Even a cached `import()` takes time, so the result is kept. */
export function dialectOf(name: DialectName): Promise<Dialect> {
  const dialect = loaded.get(name) ?? LOADERS[name]();
  loaded.set(name, dialect);
  return dialect;
}
