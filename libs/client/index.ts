export type * from '#protocol';
export { createClient, type Client } from './client.ts';
export { PaddockError, type PaddockErrorCode } from './error.ts';
export type { LiveOptions, LiveState } from './live-socket.ts';
export type { ChannelListener, Live, SessionListener } from './live.ts';
export { backoff, fingerprintOf, pause } from './retry.ts';
export type { ClientOptions, RequestOptions } from './transport.ts';
