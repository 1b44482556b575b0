export * from './cluster.ts';
export * from './host.ts';
export * from './programs.ts';
export * from './managed-process.ts';
