export * from './http.ts';
export * from './member.ts';
export * from './server.ts';
export * from './session.ts';
export * from './stack.ts';
export * from './tenant.ts';
