import { readFileSync } from 'node:fs';

/** The package.json of this installation, as seen from dist/apps/cli/common. */
export const manifest: { description: string; version: string; engines: { node: string } } = JSON.parse(
  readFileSync(new URL('../../../../package.json', import.meta.url), 'utf8'),
);

export type ServerName = 'gateway' | 'worker' | 'runner';

export const mainOf = (name: ServerName | 'cli'): URL => new URL(`../../${name}/main.js`, import.meta.url);
