export type * from '#protocol';
export { createClient, type Client } from './client.ts';
export { PaddockError, type PaddockErrorCode } from './error.ts';
export type { ChannelListener, Live, LiveOptions, LiveState, SessionListener } from './live.ts';
export { backoff, fingerprintOf, pause } from './retry.ts';
export { SocketConnection, stayConnected } from './socket.ts';
export type { Terminal, TerminalOptions } from './terminal.ts';
export type { ClientOptions, RequestOptions } from './transport.ts';
