export type * from './model.ts';
export type * from './tool.ts';
