// Reads what a repository gives an agent: its instruction files, what they import, and its skills.
import { posix } from 'node:path';
import type { RepositoryNotes } from '#agent';
import { encodingOf, head, readSkillFrontMatter, shorten, storableText } from '#protocol';
import type { FileStart, RepositoryFiles } from './files.ts';

const MAX_FILE_CHARS = 32_000;
/** The limit on all instruction files together. */
export const MAX_INSTRUCTION_CHARS = 64_000;
const MAX_FILE_BYTES = 4 * MAX_FILE_CHARS;
const MAX_IMPORT_DEPTH = 5;
const MAX_IMPORTS_PER_DEPTH = 50;
const MAX_NESTED = 30;
const MAX_SKILLS = 64;
const MAX_HEADER_BYTES = 32_768;
const MAX_DESCRIPTION_CHARS = 1024;

const ROOT_FILES = ['AGENTS.md', 'CLAUDE.md', '.claude/CLAUDE.md'];
const VENDORED = /(^|\/)(node_modules|vendor|third_party)\//;

/** A path goes into the prompt outside any frame, so it may hold nothing that could end its line or pass for a tag. */
const isPlain = (path: string): boolean => path.length <= 300 && !/[\p{C}\p{Zl}\p{Zp}<>"\uFFFD]/u.test(path);

/** The bytes may end in the middle of a character, which a streaming decoder holds back. */
function textOf(bytes: Buffer): string | null {
  const text = new TextDecoder(encodingOf(bytes)).decode(bytes, { stream: true });
  if (text.includes('\0')) return null;
  // A model reads Unicode's tag characters, while a person who reviews the file sees nothing.
  return storableText(text)
    .replaceAll(/\r\n?/g, '\n')
    .replaceAll(/[\u{E0000}-\u{E007F}]/gu, '')
    .trim();
}

const IMPORT = /(?<=^|\s)@((?:\\ |\S)+)/g;

/** Finds Claude Code's `@path` imports outside code. Most such words name no file, as in `@types/node`. */
function importsOf({ path, text }: { path: string; text: string }): string[] {
  const prose = text.replaceAll(/^ {0,3}(```|~~~)[^]*?^ {0,3}\1|`[^`\n]*`/gm, ' ');
  return [...prose.matchAll(IMPORT)]
    .map(([, written = '']) => written.replaceAll('\\ ', ' ').replace(/#.*|[.,;:!?)]{1,5}$/, ''))
    .filter((written) => !/^([/~]|$)/.test(written))
    .map((written) => posix.join(posix.dirname(path), written));
}

class NotesReader {
  /** Why something was left out, for the user. */
  readonly skipped: string[] = [];
  private readonly seen = new Set<string>();

  constructor(
    private readonly root: string,
    private readonly files: RepositoryFiles,
  ) {}

  private skip(path: string, why: string): [] {
    this.skipped.push(`${this.root}/${path} is not given to the agent: it ${why}`);
    return [];
  }

  /** Returns each file once, however many links and imports lead to it. */
  private async readUnseen(paths: string[], maxBytes: number): Promise<Extract<FileStart, { real: string }>[]> {
    const found = await this.files.read([...new Set(paths)].filter(isPlain), maxBytes);
    return found.flatMap((file) => {
      if (file.real === null) return this.skip(file.path, 'leads out of the repository.');
      if (this.seen.has(file.real) || !isPlain(file.real)) return [];
      this.seen.add(file.real);
      return file;
    });
  }

  async instructions(): Promise<RepositoryNotes['instructions']> {
    const kept: RepositoryNotes['instructions'] = [];
    const texts = new Set<string>();
    let room = MAX_INSTRUCTION_CHARS;
    let wanted = ROOT_FILES;
    for (let depth = 0; depth <= MAX_IMPORT_DEPTH && wanted.length > 0; depth++) {
      const read = (await this.readUnseen(wanted, MAX_FILE_BYTES)).flatMap(({ real: path, bytes }) => {
        const text = textOf(bytes);
        return text === null ? this.skip(path, 'is not text.') : { path, text };
      });
      for (const { path, text } of read) {
        const saysNothing = text.replaceAll(IMPORT, '').trim() === '';
        if (saysNothing || texts.has(text)) continue;
        texts.add(text);
        const start = head(text, Math.min(room, MAX_FILE_CHARS));
        kept.push({ path, text: start, whole: start === text });
        room -= start.length;
      }
      wanted = room > 0 ? [...new Set(read.flatMap(importsOf))].slice(0, MAX_IMPORTS_PER_DEPTH) : [];
    }
    return kept;
  }

  /** Lists the instruction files of subfolders, those nearest to the root first. */
  async nested(paths: string[]): Promise<Pick<RepositoryNotes, 'nested' | 'moreNested'>> {
    const own = paths.filter((path) => !VENDORED.test(path) && !ROOT_FILES.includes(path));
    const nearest = own.toSorted((a, b) => a.split('/').length - b.split('/').length).slice(0, MAX_NESTED);
    // A link to a file of another folder makes that file count here too.
    const found = (await this.files.read(nearest.filter(isPlain), 0)).flatMap(({ path, real }) =>
      real === null
        ? this.skip(path, 'leads out of the repository.')
        : { path, key: `${posix.dirname(path)}\0${real}` },
    );
    const nested = found.filter(({ key }, index) => found.findIndex((other) => other.key === key) === index);
    return { nested: nested.map(({ path }) => path), moreNested: own.length > MAX_NESTED };
  }

  async skills(paths: string[]): Promise<RepositoryNotes['skills']> {
    const skills: RepositoryNotes['skills'] = [];
    // One of the two folders is often a link to the other, or a copy of it.
    for (const { path, bytes } of await this.readUnseen(paths.slice(0, 2 * MAX_SKILLS + 1), MAX_HEADER_BYTES)) {
      const text = textOf(bytes) ?? '';
      const header = readSkillFrontMatter(text, posix.basename(posix.dirname(path)));
      if (!header.ok) {
        this.skip(path, header.message);
        continue;
      }
      const { name, description } = header.value;
      const forPeople = /^disable-model-invocation: *["']?true/im.test(text.split(/\n---/, 1).join(''));
      if (forPeople || skills.some((skill) => skill.name === name)) continue;
      if (skills.length === MAX_SKILLS) {
        this.skip(path, `comes after the first ${MAX_SKILLS} skills. So may others.`);
        break;
      }
      skills.push({ name, path, description: shorten(description.replaceAll(/\s+/g, ' '), MAX_DESCRIPTION_CHARS) });
    }
    return skills;
  }
}

export async function readNotes(
  root: string,
  files: RepositoryFiles,
): Promise<{ notes: RepositoryNotes; skipped: string[] }> {
  const reader = new NotesReader(root, files);
  const { branch, nested, skills } = await files.list();
  const notes = {
    branch: branch !== null && isPlain(branch) ? branch : null,
    skills: await reader.skills(skills),
    instructions: await reader.instructions(),
    ...(await reader.nested(nested)),
  };
  return { notes, skipped: reader.skipped };
}
