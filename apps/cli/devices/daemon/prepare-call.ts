import { z } from 'zod';
import type { ToolResult } from '#agent';
import { DeviceAnswer, messageOf, tryValidate, withDeadline, type DeviceCall } from '#protocol';
import { DEVICE_FILE_TOOLS, DEVICE_TOOLS, DeviceCommand, type DeviceContext } from '#tools';
import { runCommand } from './run-command.ts';
import { load, nearestFolder, resolveInFolder, save } from './files.ts';
import { errorAnswer } from './approvals.ts';

export interface DeviceWorkspace {
  /** A real path, with no symbolic link in it. */
  folder: string;
  env: NodeJS.ProcessEnv;
}

/** A call whose input has been checked, and which has had no effect yet. */
export interface PreparedCall {
  /** The input to show the owner, without the fields that the tool ignores, which could mislead. */
  shown: Record<string, unknown>;
  /** The inputs that the local policy must allow. A path through a link gives two: as written, and resolved. */
  inputs: Record<string, unknown>[];
  run(signal: AbortSignal): Promise<DeviceAnswer>;
}

const WithPath = z.looseObject({ file_path: z.string() });

const invalid = (message: string): DeviceAnswer =>
  errorAnswer('invalid', `The call did not run, because its input is wrong. ${message}`);

export async function prepareCall(call: DeviceCall, place: DeviceWorkspace): Promise<PreparedCall | DeviceAnswer> {
  if (call.tool === 'bash') return prepareCommand(call, place);
  const tool = DEVICE_FILE_TOOLS.find(({ name }) => name === call.tool);
  if (!tool) return invalid(`This device has the tools ${DEVICE_TOOLS.join(', ')}.`);
  const input = tryValidate(tool.input, call.input, 'input');
  if (!input.ok) return invalid(input.message);
  const fields = WithPath.parse(input.value);
  const given = fields.file_path;

  return prepareAtPath(place.folder, given, {
    shown: Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)),
    inputAt: (file_path) => ({ file_path }),
    async run(real, stop) {
      const signal = withDeadline(stop, call.timeout_ms);
      const file = { ...fileAt(place.folder, real, given, signal), view: call.file ?? { key: '', shared: false } };
      return answerOf(
        await tool.run(call.input, { file, readOnly: false, limits: { resultChars: call.result_chars } }),
      );
    },
  });
}

async function prepareCommand(
  call: DeviceCall,
  { folder, env }: DeviceWorkspace,
): Promise<PreparedCall | DeviceAnswer> {
  const input = tryValidate(DeviceCommand, call.input, 'input');
  if (!input.ok) return invalid(input.message);
  const { command, workdir = '.' } = input.value;
  const limits = { timeoutMs: call.timeout_ms, resultChars: call.result_chars };
  return prepareAtPath(folder, workdir, {
    shown: call.input,
    inputAt: (path) => ({ command, workdir: path }),
    run: (cwd, signal) => runCommand(command, { cwd, env, signal, ...limits }),
  });
}

/** Prepares a call that acts on a path, which must be inside the folder. */
async function prepareAtPath(
  folder: string,
  given: string,
  call: Pick<PreparedCall, 'shown'> & {
    inputAt(path: string): Record<string, unknown>;
    run(real: string, signal: AbortSignal): Promise<DeviceAnswer>;
  },
): Promise<PreparedCall | DeviceAnswer> {
  const find = () =>
    resolveInFolder(folder, given).catch((error: unknown) =>
      errorAnswer('denied', `The device refused ${given}: ${messageOf(error)}.`),
    );
  const found = await find();
  if ('outcome' in found) return found;
  return {
    shown: call.shown,
    inputs: [...new Set([found.real, found.written])].map((path) => call.inputAt(path)),
    async run(signal) {
      // Resolve the path again: a link may have changed while the owner was being asked.
      const now = await find();
      if ('outcome' in now) return now;
      if (now.real !== found.real)
        return errorAnswer('not_started', `${given} now leads elsewhere, so the call did not run.`);
      return call.run(found.real, signal);
    },
  };
}

function fileAt(folder: string, real: string, given: string, signal: AbortSignal): Omit<DeviceContext['file'], 'view'> {
  const failed = (what: string, error: unknown): ToolResult => ({
    parts: [{ type: 'text', text: `${given} ${what}: ${messageOf(error)}.` }],
    isError: true,
  });
  return {
    load: (maxBytes, firstLine) =>
      load(real, { maxBytes, firstLine, signal }).catch(async (error: NodeJS.ErrnoException) =>
        error.code === 'ENOENT' ? nearestFolder(folder, real) : failed('cannot be read', error),
      ),
    save: (bytes, old) =>
      save(real, bytes, old).then(
        (saved) => (saved ? 'saved' : 'overtaken'),
        (error: unknown) => failed('was not changed', error),
      ),
  };
}

function answerOf({ parts, isError, fileSeen }: ToolResult): DeviceAnswer {
  const image = parts.find((part) => part.type === 'image');
  return DeviceAnswer.parse({
    outcome: 'ran',
    is_error: isError,
    text: parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n'),
    image: image && { media_type: image.mediaType, data: image.data },
    file_seen: fileSeen,
  });
}
