// The tools that reach a user's own machine.
import { posix } from 'node:path';
import { z } from 'zod';
import type { Subject, ToolResult } from '#agent';
import { FRESH_SHELL } from '#policy';
import { DeviceName, type Device, type DeviceCall } from '#protocol';
import { normalizeOnDevice } from '../base/aliases.ts';
import { resultCharsFor, shellFor, WORKDIR } from '../shell/bash.ts';
import { defineTool, failure, success } from '../base/define.ts';
import { edit } from '../files/edit.ts';
import { count, milliseconds, optional, path, withoutNul } from '../base/fields.ts';
import { read } from '../files/read.ts';
import { viewOf } from '../files/versions.ts';
import type { Tool, ToolContext } from '../base/tool.ts';
import { write } from '../files/write.ts';

export interface DeviceControl {
  /** The devices that serve this turn. */
  list(): Promise<Device[]>;
  /** Commits the call's row, or resolves to why it cannot go. */
  handOff(
    device: { id?: string; name: string },
    order: Pick<DeviceCall, 'tool' | 'input' | 'timeout_ms' | 'result_chars' | 'file'>,
  ): Promise<string | undefined>;
}

/** A command is one argument of a program, and Linux takes 128 KiB for that. */
const MAX_COMMAND_BYTES = 100_000;

/** Strict, since `restart`, `escalate` and `run_in_background` mean nothing there. */
export const DeviceCommand = z.strictObject({
  command: withoutNul
    .min(1)
    .refine((text) => Buffer.byteLength(text) <= MAX_COMMAND_BYTES, `is over ${MAX_COMMAND_BYTES} bytes; split it up`),
  workdir: optional(path),
  timeout_ms: milliseconds,
  max_output_tokens: count,
});

const bash = {
  name: 'bash',
  description:
    'Run a command with bash, and get its stdout and stderr together. Each command starts afresh in the folder, with no ' +
    'terminal and no input, and whatever it leaves running is killed.',
  input: DeviceCommand,
  inputSchema: {
    type: 'object',
    properties: {
      command: { type: 'string', description: 'The command line or script.' },
      workdir: WORKDIR,
      timeout_ms: { type: 'integer', description: 'A time limit for this command, in place of the default.' },
    },
    required: ['command'],
  },
} satisfies Partial<Tool>;

export const DEVICE_FILE_TOOLS = [read, write, edit];
const REMOTE = [bash, ...DEVICE_FILE_TOOLS];
export const DEVICE_TOOLS = REMOTE.map(({ name }) => name);

/** To the tenant's policy, the device's folder is /workspace. */
const subjectOn = (device: string, tool: string, input: Record<string, unknown>): Subject => ({
  tool: `device:${device}/${tool}`,
  input,
  shell: shellFor(input, FRESH_SHELL),
});

async function handOff(
  device: { id?: string; name: string },
  { tool, input }: Pick<DeviceCall, 'tool' | 'input'>,
  context: ToolContext,
): Promise<ToolResult> {
  const { devices, limits } = context;
  const asked = DeviceCommand.safeParse(input).data;
  const askedMs = Math.ceil(asked?.timeout_ms ?? 0);
  const timeout_ms = Math.min(askedMs || limits.commandSeconds * 1000, limits.maxCommandSeconds * 1000);
  const result_chars = resultCharsFor(asked?.max_output_tokens, limits.resultChars);
  const { file_path } = input;
  // The device's owner works in its folder too.
  const file =
    typeof file_path === 'string'
      ? { ...viewOf(context, `${device.name}:${posix.resolve(FRESH_SHELL.cwd, file_path)}`), shared: true }
      : undefined;
  const problem = await devices.handOff(device, { tool, input, timeout_ms, result_chars, file });
  return problem ? { ...failure(`The call did not start. ${problem}`), unfinished: 'not_started' } : success('Sent.');
}

const CallOnDevice = z
  .object({ device: DeviceName, tool: z.enum(DEVICE_TOOLS), input: z.looseObject({}) })
  .superRefine(({ tool, input }, context) => {
    const issues = REMOTE.find(({ name }) => name === tool)?.input.safeParse(input).error?.issues ?? [];
    for (const { message, path } of issues) context.addIssue({ code: 'custom', message, path: ['input', ...path] });
  });

export const deviceCall = defineTool({
  name: 'device_call',
  effect: 'writes',
  handsOff: 'in_order',
  description:
    "Use a tool on a device: a person's own machine, outside the sandbox. Its own policy must agree too, and may ask its " +
    'owner. Commands start afresh in its folder each time. Give file paths relative to that folder.',
  properties: {
    device: { type: 'string', description: 'Its name, from list_devices.' },
    tool: { type: 'string', enum: DEVICE_TOOLS },
    input: {
      type: 'object',
      description:
        'bash: {command, workdir?, timeout_ms?}. read: {file_path, view_range?}. write: {file_path, content}. ' +
        'edit: {file_path, old_string, new_string, replace_all?}.',
      properties: Object.fromEntries(REMOTE.flatMap(({ inputSchema }) => Object.entries(inputSchema.properties ?? {}))),
    },
  },
  required: ['device', 'tool', 'input'],
  input: CallOnDevice,
  subject(given) {
    const { device, tool, input } = CallOnDevice.parse(given);
    return subjectOn(device, tool, input);
  },
  run: ({ device, ...call }, context) => handOff({ name: device }, call, context),
});

export const listDevices = defineTool({
  name: 'list_devices',
  effect: 'reads',
  description:
    "List the devices that this turn can use: people's own machines. Each comes with whether it is online, its folder, its " +
    'tools and a summary of its own policy, all as the device reports them.',
  properties: {},
  required: [],
  input: z.object({}),
  async run(_input, { devices }) {
    const lines = (await devices.list()).map(({ name, status, owner, shared, report }) =>
      JSON.stringify({ name, status, owner: owner.name, shared, ...report }),
    );
    return success(lines.join('\n') || 'No device serves this session. `paddock device add` enrols a machine.');
  },
});

/** For a session that works on one device. None counts as `reads`, since even a read is a deed on someone's machine. */
export function toolsOn(device: { id: string; name: string }): Tool[] {
  return REMOTE.map(({ name, description, input, inputSchema }) => ({
    name,
    description: `On the device ${device.name}, a person's own machine and not the sandbox. Give paths relative to its folder. ${description}`,
    input,
    inputSchema,
    effect: name === 'read' ? 'runs' : 'writes',
    handsOff: 'in_order',
    normalize: (given) => normalizeOnDevice(name, given),
    subject: (given) => subjectOn(device.name, name, given),
    run: (given, context) => handOff(device, { tool: name, input: z.looseObject({}).parse(given) }, context),
  }));
}
