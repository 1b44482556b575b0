#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { addClientCommands } from './client/index.ts';

const manifest: { version: string } = JSON.parse(
  readFileSync(new URL('../../../package.json', import.meta.url), 'utf8'),
);

const program = new Command('paddock')
  .description('A self-hostable, multi-tenant agent service')
  .version(manifest.version)
  .showHelpAfterError('(add --help to see the commands and options)');

addClientCommands(program);
await program.parseAsync();
