// Providers take tool names of up to 64 letters, digits, underscores and hyphens, which begin with no digit or hyphen.
import { createHash } from 'node:crypto';

const ACCEPTED = /^[A-Za-z_][\w-]{0,63}$/;
const HASHED = /_[0-9a-f]{12}$/;

/** Whether providers accept the name, and it cannot be mistaken for an alias. */
export const isPlainName = (name: string): boolean => ACCEPTED.test(name) && !HASHED.test(name);

export function hashedAlias(readable: string, identity: string[]): string {
  const digest = createHash('sha256').update(JSON.stringify(identity)).digest('hex');
  return `${readable.replace(/[^\w-]/g, '_').slice(0, 51)}_${digest.slice(0, 12)}`;
}
