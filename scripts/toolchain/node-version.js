// Ubuntu 22.04 installs Node 12. This file and start.js use no newer syntax, so that Node 12 can print the message below.
import { readFileSync } from 'node:fs';

export function checkNode() {
  const { engines } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
  const minimum = engines.node.replace('>=', '');
  if (process.versions.node.localeCompare(minimum, 'en', { numeric: true }) >= 0) return;
  console.error(
    `Paddock needs Node ${minimum} or later, and this is ${process.version}. See https://nodejs.org/en/download`,
  );
  process.exit(1);
}
