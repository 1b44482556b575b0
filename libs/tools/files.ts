import { randomBytes } from 'node:crypto';
import { posix } from 'node:path';
import type { ToolResult } from '#agent';
import { bashScript, collect, type Collected } from '#sandbox';
import { failure, unfinished } from './define.ts';
import type { FileContext, ToolContext } from './tool.ts';

export const MB = 1024 * 1024;

/** By its text alone, as the policy resolves it. */
export const resolvePath = (context: FileContext, path = '.'): string =>
  'file' in context ? path : posix.resolve(context.shell.cwd, path);

/** Runs a script of ours in the sandbox. The shell's variables do not reach it. */
export function runScript(
  context: ToolContext,
  script: { text: string; args: string[]; maxBytes: number; input?: Buffer },
): Promise<Collected> {
  return collect(
    context.sandbox,
    {
      argv: bashScript(`fail() { printf '%s\\n' "$1" >&2; exit 2; }\n${script.text}`, ...script.args),
      stdin: script.input,
      readOnly: context.readOnly || script.input === undefined,
      timeoutMs: context.limits.commandSeconds * 1000,
      signal: context.signal,
    },
    script.maxBytes,
  );
}

function problemOf({ outcome, stderr }: Collected): ToolResult | undefined {
  if (outcome.kind === 'overflowed') return undefined;
  if (outcome.kind !== 'exited') return unfinished(outcome);
  if (outcome.code === 0) return undefined;
  const cause = stderr || `The operation failed with exit code ${outcome.code}.`;
  return failure(outcome.reached ? `${cause}\n${outcome.reached}.` : cause);
}

const REGULAR_FILE = `
[[ -d $1 ]] && fail "$1 is a folder. To list it, use glob, or ls in bash."
[[ -e $1 && ! -f $1 ]] && fail "$1 is not a regular file."`;

const LOAD = `${REGULAR_FILE}
[[ -e $1 ]] || fail "$1 does not exist."
[[ -r $1 ]] || fail "$1 cannot be read: permission denied."
exec tail -n "+$2" -- "$1"`;

/** The file from `firstLine` on. `complete` is false if there is more of it than `maxBytes`. */
export async function loadFile(
  context: FileContext,
  path: string,
  maxBytes: number,
  firstLine = 1,
): Promise<{ bytes: Buffer; complete: boolean } | ToolResult> {
  if ('file' in context) return context.file.load(maxBytes, firstLine);
  const ran = await runScript(context, { text: LOAD, args: [path, String(firstLine)], maxBytes });
  return problemOf(ran) ?? { bytes: ran.stdout, complete: ran.outcome.kind !== 'overflowed' };
}

/** Marks the result of a call that may have changed the outputs folder, if there is anything in it. */
export async function noticingOutputs(context: FileContext, result: ToolResult): Promise<ToolResult> {
  return 'sandbox' in context && (await context.sandbox.hasOutputs()) ? { ...result, outputs: true } : result;
}

// The size is checked because the input also ends when the worker dies half way through sending it.
const SAVE = `${REGULAR_FILE}
target=$1
[[ -L $target ]] && IFS= read -r -d '' target < <(realpath -mz -- "$1")
[[ -L $target ]] && fail "$1 is a loop of symbolic links."
[[ -e $target && ! -w $target ]] && fail "$1 is read-only."
folder=\${target%/*}/
[[ -d $folder ]] || mkdir -p -- "$folder" || exit
[[ -w $folder ]] || fail "$folder is read-only."
draft=$folder$3
dd of="$draft" bs=64K conv=excl,fsync status=none &&
  [[ $(stat -c %s -- "$draft") == "$2" ]] &&
  { [[ ! -e $target ]] || chmod --reference="$target" -- "$draft"; } &&
  mv -fT -- "$draft" "$target" && exit
rm -f -- "$draft"
fail "$1 was not changed."`;

/** Replaces the file in one step, through a symbolic link and keeping its mode. Resolves with a result if it failed. */
export async function saveFile(context: FileContext, path: string, bytes: Buffer): Promise<ToolResult | undefined> {
  if ('file' in context) return context.file.save(bytes);
  const args = [path, String(bytes.length), `.paddock-${randomBytes(6).toString('hex')}`];
  return problemOf(await runScript(context, { text: SAVE, args, input: bytes, maxBytes: 0 }));
}
