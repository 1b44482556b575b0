import { z } from 'zod';
import type { ToolResult } from '#agent';
import { DeviceAnswer, messageOf, read, type DeviceCall } from '#protocol';
import { DEVICE_FILE_TOOLS, DEVICE_TOOLS, DeviceCommand, type DeviceContext } from '#tools';
import { runCommand } from './command.ts';
import { load, locate, save } from './folder.ts';
import { refusal } from './questions.ts';

export interface Place {
  /** With no link in it. */
  folder: string;
  env: NodeJS.ProcessEnv;
}

/** A call whose input has been checked, and which has had no effect yet. */
export interface Plan {
  /** Without the fields that the tool ignores, which could mislead the owner. */
  shown: Record<string, unknown>;
  /** What the local policy must agree to: for a file that is reached by a link, both of its paths. */
  inputs: Record<string, unknown>[];
  run(signal: AbortSignal): Promise<DeviceAnswer>;
}

const WithPath = z.looseObject({ file_path: z.string() });

const invalid = (message: string): DeviceAnswer =>
  refusal('invalid', `The call did not run, because its input is wrong. ${message}`);

export async function planFor(call: DeviceCall, place: Place): Promise<Plan | DeviceAnswer> {
  if (call.tool === 'bash') return planCommand(call, place);
  const tool = DEVICE_FILE_TOOLS.find(({ name }) => name === call.tool);
  if (!tool) return invalid(`This device has the tools ${DEVICE_TOOLS.join(', ')}.`);
  const input = read(tool.input, call.input, 'input');
  if (!input.ok) return invalid(input.message);
  const fields = WithPath.parse(input.value);
  const given = fields.file_path;
  const find = () =>
    locate(place.folder, given).catch((error: unknown) =>
      refusal('denied', `The device refused ${given}: ${messageOf(error)}.`),
    );
  const found = await find();
  if ('outcome' in found) return found;

  return {
    shown: Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)),
    inputs: [...new Set([found.real, found.written])].map((file_path) => ({ file_path })),
    async run(signal) {
      // A link may have been put in the way while the owner was being asked.
      const now = await find();
      if ('outcome' in now) return now;
      if (now.real !== found.real)
        return refusal('not_started', `${given} now leads elsewhere, so the call did not run.`);
      const file = fileAt(found.real, given, AbortSignal.any([signal, AbortSignal.timeout(call.timeout_ms)]));
      return answerOf(
        await tool.run(call.input, { file, readOnly: false, limits: { resultChars: call.result_chars } }),
      );
    },
  };
}

function planCommand(call: DeviceCall, { folder, env }: Place): Plan | DeviceAnswer {
  const input = read(DeviceCommand, call.input, 'input');
  if (!input.ok) return invalid(input.message);
  const { command } = input.value;
  const limits = { timeoutMs: call.timeout_ms, resultChars: call.result_chars };
  return {
    shown: call.input,
    inputs: [{ command }],
    run: (signal) => runCommand(command, { cwd: folder, env, signal, ...limits }),
  };
}

function fileAt(real: string, given: string, signal: AbortSignal): DeviceContext['file'] {
  const failed = (what: string) => (error: NodeJS.ErrnoException) => {
    const text = error.code === 'ENOENT' ? `${given} does not exist.` : `${given} ${what}: ${error.message}.`;
    return { parts: [{ type: 'text', text }], isError: true } satisfies ToolResult;
  };
  return {
    load: (maxBytes, firstLine) => load(real, { maxBytes, firstLine, signal }).catch(failed('cannot be read')),
    save: (bytes) => save(real, bytes).then(() => undefined, failed('was not changed')),
  };
}

function answerOf({ parts, isError }: ToolResult): DeviceAnswer {
  const image = parts.find((part) => part.type === 'image');
  return DeviceAnswer.parse({
    outcome: 'ran',
    is_error: isError,
    text: parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n'),
    image: image && { media_type: image.mediaType, data: image.data },
  });
}
