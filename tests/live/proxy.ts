// llama-server takes a grammar only from a request's tools, so a constraint has to be put into each request.
import { once } from 'node:events';
import { request, type IncomingMessage } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { serve } from './loopback.ts';

export interface ProxiedRequest {
  path: string;
  /** The body as Paddock sent it, before any constraint was added. */
  body: string;
  /** The command that the model was forced to call, if any. */
  command: string | null;
  status: number | undefined;
  streamed: boolean;
}

/** Returns the command that the model must call next, or null if it must answer with text. */
export type Constraint = (earlier: readonly ProxiedRequest[]) => string | null;

/** The request fields that force the model to call `command`, in the API format of `path`. */
function forceCall(path: string, command: string): object {
  const parameters = {
    type: 'object',
    properties: { command: { type: 'string', enum: [command] } },
    required: ['command'],
  };
  const tool = { name: 'bash', description: 'Runs a command.' };
  if (path === '/v1/messages') return { tools: [{ ...tool, input_schema: parameters }], tool_choice: { type: 'any' } };
  const fields = path === '/v1/responses' ? { ...tool, parameters } : { function: { ...tool, parameters } };
  return { tools: [{ type: 'function', ...fields }], tool_choice: 'required' };
}

/** The request fields that limit the model to one sentence. Otherwise it repeats the last result until it is cut off. */
const forceText = (path: string): object => ({
  tools: undefined,
  tool_choice: undefined,
  [path === '/v1/messages' ? 'stop_sequences' : 'stop']: ['\n\n', '. '],
});

/** Records requests on their way to the server. It changes no message and no reply. */
export async function startProxy(target: string, constraint: Constraint | null) {
  const requests: ProxiedRequest[] = [];
  const server = await serve('127.0.0.1', async ({ method, url: path, body }, response) => {
    const fields = method === 'POST' ? (JSON.parse(body.toString()) as { tools?: unknown[] }) : {};
    // A request for a summary has no tools, and is not constrained.
    const constrained = constraint !== null && Boolean(fields.tools?.length);
    const command = constrained ? constraint(requests) : null;
    const change = command === null ? forceText(path) : forceCall(path, command);

    const forwarded = request(target + path, { method, agent: false, headers: { 'content-type': 'application/json' } });
    forwarded.end(constrained ? JSON.stringify({ ...fields, ...change }) : body);
    const [reply] = (await once(forwarded, 'response')) as [IncomingMessage];
    const type = reply.headers['content-type'];
    if (method === 'POST') {
      const streamed = type === 'text/event-stream';
      requests.push({ path, body: body.toString(), command, status: reply.statusCode, streamed });
    }
    await pipeline(reply, response.writeHead(reply.statusCode ?? 502, { 'content-type': type }));
  });
  return { ...server, requests };
}
