export * from './model/index.ts';
export { checkImages, pngOf, sidesOf } from './model/images.ts';
export * from './services/index.ts';
export * from './stack/index.ts';
