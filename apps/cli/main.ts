#!/usr/bin/env node
import { Command } from 'commander';
import { addClientCommands } from './client/index.ts';
import { addServerCommands } from './server/index.ts';
import { manifest } from './server/manifest.ts';

const program = new Command('paddock')
  .description(manifest.description)
  .version(manifest.version)
  .showHelpAfterError('(add --help to see the commands and options)');

addServerCommands(program.commandsGroup('Run a server:'));
addClientCommands(program.commandsGroup('Use a server:'));

try {
  await program.parseAsync();
} catch (error) {
  const { SetupError } = await import('#settings');
  if (!(error instanceof SetupError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
