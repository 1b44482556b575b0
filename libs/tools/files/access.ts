import { randomBytes } from 'node:crypto';
import { posix } from 'node:path';
import type { ToolResult } from '#agent';
import type { FileView } from '#protocol';
import { bashScript, collect, type Collected } from '#sandbox';
import { failure, unfinished } from '../base/define.ts';
import type { ToolContext } from '../base/tool.ts';
import { digest, viewOf, type FileContent, type FileContext, type SaveResult } from './context.ts';
import { notFound, type MissingPath } from './suggestions.ts';

export const MB = 1024 * 1024;
/** The tools load at most this much of a file, and a file's version is the hash of this much. */
export const MAX_FILE_BYTES = 8 * MB;
const MAX_HEADER_BYTES = 16_384;
const MAX_SAVE_ATTEMPTS = 5;

/** Resolves a path without following links, as the policy does. */
export const resolvePath = (context: FileContext, path = '.'): string =>
  'file' in context ? path : posix.resolve(context.shell.cwd, path);

/** The first record of a script's output, when the rest is a `MissingPath`. */
const MISSING = 'missing\0';

// `missing` lists the deepest folder of the path that exists.
const HELPERS = `
fail() { printf '%s\\n' "$1" >&2; exit 2; }
missing() {
  local folder=\${1%/*}
  while [[ $folder && ! -e $folder ]]; do folder=\${folder%/*}; done
  shopt -s dotglob nullglob
  printf '%s\\0' missing "\${1#"$folder"/}"
  cd -- "$folder/" 2>/dev/null && printf '%s\\0' *
  exit 0
}`;

/** Parses what a script's `missing` function printed, if it was called. */
export function parseMissing(output: Buffer): MissingPath | undefined {
  if (output.toString('latin1', 0, MISSING.length) !== MISSING) return undefined;
  const [, rest = '', ...names] = output.toString().split('\0').slice(0, -1);
  return { rest, names };
}

/** Runs a script of ours in the sandbox. The shell's variables do not reach it. */
export function runScript(
  context: ToolContext,
  script: { text: string; args: string[]; maxBytes: number; input?: Buffer },
): Promise<Collected> {
  return collect(
    context.sandbox,
    {
      argv: bashScript(`${HELPERS}\n${script.text}`, ...script.args),
      stdin: script.input,
      readOnly: context.readOnly,
      timeoutMs: context.limits.commandSeconds * 1000,
      signal: context.signal,
    },
    script.maxBytes,
  );
}

function failureOf({ outcome, stderr }: Collected): ToolResult | undefined {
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
realpath -mz -- "$1" || exit
[[ -e $1 ]] || missing "$1"
printf 'found\\0'
exec tail -n "+$2" -- "$1"`;

/** A file or its absence, and what the session has seen of it. */
export type LoadedFile = (FileContent | MissingPath) & { view: FileView };

/** Loads the file from `firstLine` on. */
export async function loadFile(
  context: FileContext,
  path: string,
  { maxBytes = MAX_FILE_BYTES, firstLine = 1 } = {},
): Promise<LoadedFile | ToolResult> {
  if ('file' in context) {
    const loaded = await context.file.load(maxBytes, firstLine);
    return 'parts' in loaded ? loaded : { ...loaded, view: context.file.view };
  }
  const args = [path, String(firstLine)];
  const ran = await runScript(context, { text: LOAD, args, maxBytes: maxBytes + MAX_HEADER_BYTES });
  const problem = failureOf(ran);
  if (problem) return problem;
  const afterName = ran.stdout.indexOf(0) + 1;
  const view = viewOf(context, ran.stdout.toString('latin1', 0, afterName));
  const missing = parseMissing(ran.stdout.subarray(afterName));
  if (missing) return { ...missing, view };
  const bytes = ran.stdout.subarray(ran.stdout.indexOf(0, afterName) + 1);
  return { bytes: bytes.subarray(0, maxBytes), complete: bytes.length <= maxBytes, view };
}

/** Like `loadFile`, for a file that has to exist. */
export async function requireFile(
  ...[context, path, options]: Parameters<typeof loadFile>
): Promise<(FileContent & LoadedFile) | ToolResult> {
  const loaded = await loadFile(context, path, options);
  return 'names' in loaded ? failure(notFound(path, loaded)) : loaded;
}

/** Marks the result of a call that may have changed the outputs folder, if there is anything in it. */
export async function flagOutputs(context: FileContext, result: ToolResult): Promise<ToolResult> {
  return 'sandbox' in context && (await context.sandbox.hasOutputs())
    ? { ...result, private: { outputs: true } }
    : result;
}

const OVERTAKEN = 75;

// The size is checked because the input also ends when the worker dies half way through sending it.
// A policy that allows `ls` would allow anything if this could replace the system's programs.
// Sessions that share a workspace lock the folder while they compare and rename. The lock is a file, because each gVisor
// sandbox keeps its flocks to itself. One that has had the same holder for five seconds was left by a killed command.
const SAVE = `${REGULAR_FILE}
target=$1
[[ -L $target ]] && IFS= read -r -d '' target < <(realpath -mz -- "$1")
[[ -L $target ]] && fail "$1 is a loop of symbolic links."
[[ -e $target && ! -w $target ]] && fail "$1 is read-only."
folder=\${target%/*}/
[[ -d $folder ]] || mkdir -p -- "$folder" || exit
[[ -w $folder ]] || fail "$folder is read-only."
cd -P -- "$folder" || exit
case $PWD/ in /usr/* | /bin/* | /sbin/* | /lib*/*) fail "$1 is among the system's programs. Change it with bash." ;; esac
draft=$folder$3
lock=$folder.paddock-lock held= waits=0
trap 'rm -f -- "$draft" \${held:+"$lock"}' EXIT
dd of="$draft" bs=64K conv=excl,fsync status=none && [[ $(stat -c %s -- "$draft") == "$2" ]] ||
  fail "$1 was not changed."
set -C
until { echo "$3" >"$lock"; } 2>/dev/null; do
  holder=
  { read -r holder <"$lock"; } 2>/dev/null
  [[ $holder == "$last" ]] || waits=0
  last=$holder
  ((++waits < 250)) || { rm -f -- "$lock"; break; }
  sleep 0.02
done
held=1
version=
[[ -e $target ]] && version=$(head -c ${MAX_FILE_BYTES} -- "$target" | sha256sum)
[[ \${version:0:16} == "$4" ]] || exit ${OVERTAKEN}
{ [[ ! -e $target ]] || chmod --reference="$target" -- "$draft"; } && mv -fT -- "$draft" "$target" ||
  fail "$1 was not changed."`;

/** Replaces the file in one step, through a symbolic link and keeping its mode, unless it is no longer `old`. */
async function saveFile(
  context: FileContext,
  path: string,
  bytes: Buffer,
  old: Buffer | undefined,
): Promise<SaveResult> {
  if ('file' in context) return context.file.save(bytes, old && { bytes: old, maxBytes: MAX_FILE_BYTES });
  const args = [path, String(bytes.length), `.paddock-${randomBytes(6).toString('hex')}`, old ? digest(old) : ''];
  const ran = await runScript(context, { text: SAVE, args, input: bytes, maxBytes: 0 });
  if (ran.outcome.kind === 'exited' && ran.outcome.code === OVERTAKEN) return 'overtaken';
  return failureOf(ran) ?? 'saved';
}

export const versionOf = (bytes: Buffer): string => digest(bytes.subarray(0, MAX_FILE_BYTES));

/**
 * Loads a file, lets `change` decide on it, and saves what that gives. If the file has changed in between, this
 * starts over, so that nobody's change is lost.
 */
export async function changeFile(
  context: FileContext,
  path: string,
  change: (file: LoadedFile) => { bytes: Buffer; result: ToolResult } | ToolResult,
): Promise<ToolResult> {
  for (let attempt = 0; attempt < MAX_SAVE_ATTEMPTS; attempt++) {
    const file = await loadFile(context, path);
    if ('parts' in file) return file;
    const changed = change(file);
    if ('parts' in changed) return changed;
    const saved = await saveFile(context, path, changed.bytes, 'bytes' in file ? file.bytes : undefined);
    if (saved !== 'overtaken') return saved === 'saved' ? flagOutputs(context, changed.result) : saved;
  }
  return failure(`${path} was not changed: something else keeps changing it. Try again when that has ended.`);
}
