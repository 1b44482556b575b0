export * from './fields.ts';
export * from './judgement.ts';
export * from './providers.ts';
export * from './text.ts';
