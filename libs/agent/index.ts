export { advance, type Desk, type Move } from './advance.ts';
export { fold } from './fold.ts';
export type * from './model.ts';
export { partEventId } from './reply.ts';
export { EMPTY_STATE, type Private, type State } from './state.ts';
export type * from './tool.ts';
export type { CallEffect, Effect, Inbox, Outcome, RequestEffect, World } from './world.ts';
export { weightOf } from './context.ts';
export { permissionFor } from './offer.ts';
