import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { eventually, freePort } from '#testing';
import { SetupError } from './install.ts';

/**
 * The model's own template has no tools. llama.cpp works out from this one how a call is written and parsed.
 * Even when a call is required, its grammar lets any text come first, and this model would never get to the call.
 * So under a constraint, which leaves one tool with one possible command, the prompt ends with an example to copy.
 */
const TEMPLATE = String.raw`
{%- for message in messages -%}
  {{- '<|im_start|>' + ('user' if message.role == 'tool' else message.role) + '\n' -}}
  {%- if message.role == 'tool' -%}
    {{- '<tool_response>\n' + message.content + '\n</tool_response>' -}}
  {%- elif message.content -%}
    {{- message.content -}}
  {%- endif -%}
  {%- if loop.first and tools -%}
    {{- '\n\nYou have these tools:' -}}
    {%- for tool in tools -%}{{- '\n' + (tool | tojson) -}}{%- endfor -%}
    {{- '\n\nCall one like this:\n<tool_call>\n{"name": NAME, "arguments": OBJECT}\n</tool_call>' -}}
  {%- endif -%}
  {%- if message.tool_calls -%}
    {%- set call = message.tool_calls[0].function -%}
    {{- '<tool_call>\n{"name": "' + call.name + '", "arguments": ' + (call.arguments | tojson) + '}\n</tool_call>' -}}
  {%- endif -%}
  {{- '<|im_end|>\n' -}}
{%- endfor -%}
{%- if tools and tools | length == 1 and '"enum"' in (tools | tojson) -%}
  {{- '<|im_start|>user\nCall.<|im_end|>\n<|im_start|>assistant\n<tool_call>\n{}\n</tool_call><|im_end|>\n' -}}
  {{- '<|im_start|>user\nCall.<|im_end|>\n<|im_start|>assistant\n<tool_call>\n{}\n</tool_call><|im_end|>\n' -}}
  {{- '<|im_start|>user\nCall.<|im_end|>\n' -}}
{%- endif -%}
{%- if add_generation_prompt -%}{{- '<|im_start|>assistant\n' -}}{%- endif -%}`;

export const ALIAS = 'smollm2';

/** The server's totals since it started. They come from its metrics and log, so they are independent of its replies. */
export interface ServerCounts {
  input: number;
  cached: number;
  output: number;
  overflows: number;
  brokenGrammars: number;
}

/** llama.cpp's server on loopback, with one slot. It is killed when this process exits. */
export class LlamaServer {
  private log = '';

  private constructor(
    private readonly child: ChildProcess,
    readonly url: string,
    readonly contextWindow: number,
  ) {
    child.stderr?.setEncoding('utf8').on('data', (text: string) => (this.log += text));
  }

  static async start(programs: string, model: string, contextWindow: number): Promise<LlamaServer> {
    const port = await freePort();
    const options = {
      host: '127.0.0.1',
      port,
      model,
      alias: ALIAS,
      'ctx-size': contextWindow,
      'chat-template': TEMPLATE,
      parallel: 1,
      temp: 0,
      // Its threads spin while they wait for each other, so it is far slower if one shares a core with Paddock.
      threads: Math.min(Math.max(availableParallelism() - 1, 1), 8),
    };
    const args = Object.entries(options).flatMap(([name, value]) => [`--${name}`, String(value)]);
    const command = [join(programs, 'llama-server'), '--jinja', '--metrics', '--offline', ...args];
    const child = spawn('setpriv', ['--pdeathsig', 'KILL', ...command], {
      env: { PATH: process.env.PATH },
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    const server = new LlamaServer(child, `http://127.0.0.1:${port}`, contextWindow);
    await eventually(async () => {
      if (!server.running) throw new SetupError(`llama-server did not start:\n${server.log}`);
      return (await fetch(`${server.url}/health`).catch(() => null))?.ok ?? false;
    });
    return server;
  }

  private get running(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  private lines(pattern: RegExp): RegExpExecArray[] {
    return [...this.log.matchAll(pattern)];
  }

  async counts(): Promise<ServerCounts> {
    await eventually(() => this.lines(/\| processing task/g).length === this.lines(/\| stop processing/g).length);
    const metrics = await (await fetch(`${this.url}/metrics`)).text();
    const metric = (name: string) => Number(new RegExp(`^llamacpp:${name} (.+)`, 'm').exec(metrics)?.[1]);
    // No metric counts cached tokens. After a reply, the slot holds the cached tokens and all new tokens but the last.
    const replies = this.lines(/total time = .* (\d+) tokens\n[^]*?stop processing: n_tokens = (\d+)/g);
    return {
      input: metric('prompt_tokens_total'),
      cached: replies.reduce((sum, [, fresh, held]) => sum + Number(held) + 1 - Number(fresh), 0),
      output: metric('tokens_predicted_total'),
      overflows: this.lines(/send_error.*exceeds the available context size/g).length,
      brokenGrammars: this.lines(/failed to parse grammar/g).length,
    };
  }

  async stop(): Promise<void> {
    if (this.running && this.child.kill('SIGKILL')) await once(this.child, 'exit');
  }
}
