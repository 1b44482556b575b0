import Anthropic from '@anthropic-ai/sdk';
import { afterAll, afterEach, beforeAll, expect } from '@jest/globals';
import { Stack, type Http, type StackOptions } from '#testing';

/**
 * One stack for the tests of a file or a describe block. After each test, the model must have refused no request and no
 * server may have logged an error; a test that expects either clears it.
 */
export function useStack(options?: StackOptions): Stack {
  let stack: Stack;
  beforeAll(async () => {
    stack = await Stack.start(options);
  });
  afterEach(() => {
    const trouble = [...stack.model.rejections, ...stack.servers.flatMap((server) => server.errors)];
    stack.model.reset();
    for (const server of stack.servers) server.output = '';
    expect(trouble).toEqual([]);
  });
  afterAll(() => stack.close());
  return new Proxy({} as Stack, { get: (_target, key) => Reflect.get(stack, key) });
}

/** The official client, with nothing taken from the environment. */
export const officialClient = ({ url, key }: Http): Anthropic['beta'] =>
  new Anthropic({ baseURL: url, apiKey: key, authToken: null, maxRetries: 0 }).beta;
