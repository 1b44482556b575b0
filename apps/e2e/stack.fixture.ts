import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Anthropic from '@anthropic-ai/sdk';
import { afterAll, afterEach, beforeAll, expect } from '@jest/globals';
import { scratchRoot, Stack, type Http, type KeptStack, type StackOptions } from '#testing';

/** Where the last test file of this Jest process has left its stack. */
const shelf = (): string => join(scratchRoot(), `stack-${process.pid}.json`);

function takeFromShelf(): Promise<Stack> {
  if (!existsSync(shelf())) return Stack.start({ lasting: true });
  const kept = JSON.parse(readFileSync(shelf(), 'utf8')) as KeptStack;
  rmSync(shelf());
  return Stack.resume(kept);
}

async function putOnShelf(stack: Stack): Promise<void> {
  const kept = await stack.keep();
  if (kept) writeFileSync(shelf(), JSON.stringify(kept));
}

/**
 * One stack for the tests of a file or a describe block. After each test, the model must have refused no request and no
 * server may have logged an error; a test that expects either clears it.
 *
 * With no options, the servers are those of an earlier file, emptied of its tenants. `useStack({})` starts new ones.
 */
export function useStack(options?: StackOptions): Stack {
  let stack: Stack;
  beforeAll(async () => {
    stack = await (options ? Stack.start(options) : takeFromShelf());
  });
  afterEach(() => {
    const trouble = [...stack.model.rejections, ...stack.servers.flatMap((server) => server.errors)];
    stack.model.reset();
    for (const server of stack.servers) server.output = '';
    expect(trouble).toEqual([]);
  });
  afterAll(() => (options ? stack.close() : putOnShelf(stack)));
  return new Proxy({} as Stack, { get: (_target, key) => Reflect.get(stack, key) });
}

/** The official client, with nothing taken from the environment. */
export const officialClient = ({ url, key }: Http): Anthropic['beta'] =>
  new Anthropic({ baseURL: url, apiKey: key, authToken: null, maxRetries: 0 }).beta;
