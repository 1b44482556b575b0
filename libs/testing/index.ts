export * from './model/index.ts';
export { checkImages, pngOf, sidesOf } from './model/conversation/images.ts';
export * from './services/index.ts';
export * from './stack/index.ts';
