// Reads a repository's files from inside the sandbox, where a symbolic link cannot lead to the worker's files.
import { bashScript, collect, type Sandbox } from '#sandbox';

const TIMEOUT_MS = 60_000;
const MAX_LISTING_BYTES = 256 * 1024;

/** `real` is the file's path in the repository once links are followed, or null if they lead out of it or into .git. */
export type FileStart = { path: string } & ({ real: null } | { real: string; bytes: Buffer });

/** Paths are relative to the repository. */
export interface RepositoryFiles {
  list(): Promise<{ branch: string | null; nested: string[]; skills: string[] }>;
  /** Reads the first bytes of each path that is a regular file. */
  read(paths: string[], maxBytes: number): Promise<FileStart[]>;
}

const LIST = `
cd -- "$1" 2>/dev/null || exit 0
printf 'branch=%s\\0' "$(git symbolic-ref -q --short HEAD)"
for file in .claude/skills/*/SKILL.md .agents/skills/*/SKILL.md; do [[ -e $file ]] && printf 'skill=%s\\0' "$file"; done
git ls-files -z -- '*/AGENTS.md' '*/CLAUDE.md' | while IFS= read -r -d '' file; do printf 'nested=%s\\0' "$file"; done`;

const READ = `
cd -P -- "$1" 2>/dev/null || exit 0
most=$2
shift 2
for path; do
  [[ -f $path || (-L $path && ! -e $path) ]] || continue
  real=$(realpath -m -- "$path")
  if [[ $real != "$PWD"/* || $real == "$PWD"/.git/* ]]; then printf '%s\\0\\0\\0' "$path"
  elif [[ -f $real ]]; then printf '%s\\0%s\\0%s\\0' "$path" "\${real#"$PWD"/}" "$(head -c "$most" -- "$real" | base64 -w 0)"
  fi
done
:`;

export function filesOf(sandbox: Sandbox, root: string, signal: AbortSignal): RepositoryFiles {
  async function fields(script: string, args: string[], maxBytes: number): Promise<string[]> {
    const argv = bashScript(script, root, ...args);
    const env = { HOME: '/nonexistent' };
    const command = { argv, env, readOnly: true, offline: true, timeoutMs: TIMEOUT_MS, signal };
    const { outcome, stdout } = await collect(sandbox, command, maxBytes);
    if (outcome.kind !== 'exited' && outcome.kind !== 'overflowed')
      throw new Error(`Reading a repository's instructions was cut short (${outcome.cause})`);
    return stdout.toString().split('\0').slice(0, -1);
  }

  return {
    async list() {
      const lines = await fields(LIST, [], MAX_LISTING_BYTES);
      const all = (key: string) => lines.filter((line) => line.startsWith(key)).map((line) => line.slice(key.length));
      return { branch: all('branch=')[0] || null, nested: all('nested='), skills: all('skill=') };
    },
    async read(paths, maxBytes) {
      if (paths.length === 0) return [];
      const found = await fields(READ, [String(maxBytes), ...paths], paths.length * (2 * maxBytes + 8192));
      return Array.from({ length: Math.floor(found.length / 3) }, (_, index) => {
        const [path = '', real = '', base64 = ''] = found.slice(3 * index);
        return real ? { path, real, bytes: Buffer.from(base64, 'base64') } : { path, real: null };
      });
    },
  };
}
