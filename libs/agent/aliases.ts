// Providers take tool names of up to 64 letters, digits, underscores and hyphens, which begin with no digit or hyphen.
import { createHash } from 'node:crypto';

const ACCEPTED = /^[A-Za-z_][\w-]{0,63}$/;
const HASHED = /_[0-9a-f]{12}$/;

function hashed(readable: string, identity: string[]): string {
  const digest = createHash('sha256').update(JSON.stringify(identity)).digest('hex');
  return `${readable.replace(/[^\w-]/g, '_').slice(0, 51)}_${digest.slice(0, 12)}`;
}

/** It depends on nothing but the two names, so it stays the same whatever else the server offers. */
export function mcpAlias(server: string, tool: string): string {
  const plain = `mcp__${server}__${tool}`;
  const unambiguous = !/__|_$/.test(server) && !HASHED.test(plain);
  return unambiguous && ACCEPTED.test(plain) ? plain : hashed(plain, [server, tool]);
}

export function customAlias(tool: string, taken: readonly string[]): string {
  const free = !taken.includes(tool) && !tool.startsWith('mcp__') && !HASHED.test(tool);
  return free && ACCEPTED.test(tool) ? tool : hashed(`custom_${tool}`, [tool]);
}
