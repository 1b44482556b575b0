// The tools that reach a user's own machine.
import { posix } from 'node:path';
import { z } from 'zod';
import type { Subject, ToolResult } from '#agent';
import { FRESH_SHELL } from '#policy';
import { DeviceName, type Device, type DeviceCall } from '#protocol';
import { normalizeOnDevice } from '../base/aliases.ts';
import { defineTool, failure, success } from '../base/define.ts';
import { offeredSchema, withoutNul } from '../base/fields.ts';
import type { Tool, ToolContext } from '../base/tool.ts';
import { viewOf } from '../files/context.ts';
import { edit } from '../files/edit.ts';
import { read } from '../files/read.ts';
import { write } from '../files/write.ts';
import { CommandOptions, resultCharsFor, shellFor, timeoutMsFor } from '../shell/bash.ts';

export interface DeviceControl {
  /** The devices that serve this turn. */
  list(): Promise<Device[]>;
  /** Commits the call's row for the device to pick up, or resolves to the reason why it cannot be sent. */
  handOff(
    device: { id?: string; name: string },
    call: Pick<DeviceCall, 'tool' | 'input' | 'timeout_ms' | 'result_chars' | 'file'>,
  ): Promise<string | undefined>;
}

export type DeviceCallContext = ToolContext & { devices: DeviceControl };

/** A command is one argument of a program, and Linux takes 128 KiB for that. */
const MAX_COMMAND_BYTES = 100_000;

/** This is strict, since `restart`, `escalate` and `run_in_background` mean nothing on a device. */
export const DeviceCommand = z.strictObject({
  command: withoutNul
    .min(1)
    .refine((text) => Buffer.byteLength(text) <= MAX_COMMAND_BYTES, `is over ${MAX_COMMAND_BYTES} bytes; split it up`)
    .describe('The command line or script.'),
  ...CommandOptions.shape,
});

const bash = {
  name: 'bash',
  description:
    'Run a command with bash, and get its stdout and stderr together. Each command starts afresh in the folder, with no ' +
    'terminal and no input, and whatever it leaves running is killed.',
  input: DeviceCommand,
  inputSchema: offeredSchema(DeviceCommand),
} satisfies Partial<Tool>;

export const DEVICE_FILE_TOOLS = [read, write, edit];
const REMOTE = [bash, ...DEVICE_FILE_TOOLS];
export const DEVICE_TOOLS = REMOTE.map(({ name }) => name);

/** To the tenant's policy, the device's folder is /workspace. */
const subjectOn = (device: string, tool: string, input: Record<string, unknown>): Subject => ({
  tool: `device:${device}/${tool}`,
  localName: tool,
  input,
  shell: shellFor(input, FRESH_SHELL),
});

async function handOff(
  device: { id?: string; name: string },
  { tool, input }: Pick<DeviceCall, 'tool' | 'input'>,
  context: DeviceCallContext,
): Promise<ToolResult> {
  const { devices, limits } = context;
  const asked = DeviceCommand.safeParse(input).data;
  const timeout_ms = timeoutMsFor(asked?.timeout_ms, limits);
  const result_chars = resultCharsFor(asked?.max_output_tokens, limits.resultChars);
  const { file_path } = input;
  // The file counts as shared, because the device's owner works in its folder too.
  const file =
    typeof file_path === 'string'
      ? { ...viewOf(context, `${device.name}:${posix.resolve(FRESH_SHELL.cwd, file_path)}`), shared: true }
      : undefined;
  const problem = await devices.handOff(device, { tool, input, timeout_ms, result_chars, file });
  return problem ? { ...failure(`The call did not start. ${problem}`), unfinished: 'not_started' } : success('Sent.');
}

const CallOnDevice = z
  .object({
    device: DeviceName.describe('Its name, from list_devices.'),
    tool: z.enum(DEVICE_TOOLS),
    input: z.looseObject({}).meta({
      description:
        'bash: {command, workdir?, timeout_ms?}. read: {file_path, view_range?}. write: {file_path, content}. ' +
        'edit: {file_path, old_string, new_string, replace_all?}.',
      properties: Object.fromEntries(REMOTE.flatMap(({ inputSchema }) => Object.entries(inputSchema.properties ?? {}))),
    }),
  })
  .superRefine(({ tool, input }, context) => {
    const issues = REMOTE.find(({ name }) => name === tool)?.input.safeParse(input).error?.issues ?? [];
    for (const { message, path } of issues) context.addIssue({ code: 'custom', message, path: ['input', ...path] });
  });

export const deviceCall = defineTool({
  name: 'device_call',
  effect: 'writes',
  remote: { mayRefuse: true },
  description:
    "Use a tool on a device: a person's own machine, outside the sandbox. Its own policy must agree too, and may ask its " +
    'owner. Commands start afresh in its folder each time. Give file paths relative to that folder.',
  input: CallOnDevice,
  subject(given) {
    const { device, tool, input } = CallOnDevice.parse(given);
    return subjectOn(device, tool, input);
  },
  run: ({ device, ...call }, context: DeviceCallContext) => handOff({ name: device }, call, context),
});

export const listDevices = defineTool({
  name: 'list_devices',
  effect: 'reads',
  description:
    "List the devices that this turn can use: people's own machines. Each comes with whether it is online, its folder, its " +
    'tools and a summary of its own policy, all as the device reports them.',
  input: z.object({}),
  async run(_input, { devices }: DeviceCallContext) {
    const lines = (await devices.list()).map(({ name, status, owner, shared, report }) =>
      JSON.stringify({ name, status, owner: owner.name, shared, ...report }),
    );
    return success(lines.join('\n') || 'No device serves this session. `paddock device add` enrols a machine.');
  },
});

/** The tools of a session that works on one device. None is `reads`: on a person's machine, not even a read is repeated. */
export function toolsOn(device: { id: string; name: string }): Tool<DeviceCallContext>[] {
  return REMOTE.map(({ name, description, input, inputSchema }) => ({
    name,
    description: `On the device ${device.name}, a person's own machine and not the sandbox. Give paths relative to its folder. ${description}`,
    input,
    inputSchema,
    effect: name === 'read' ? 'runs' : 'writes',
    remote: { mayRefuse: true },
    normalize: (given) => normalizeOnDevice(name, given),
    subject: (given) => subjectOn(device.name, name, given),
    run: (given, context) => handOff(device, { tool: name, input: z.looseObject({}).parse(given) }, context),
  }));
}
