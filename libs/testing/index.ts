export * from './model/index.ts';
export * from './services/index.ts';
export * from './stack/index.ts';
