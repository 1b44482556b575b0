import { isUtf8 } from 'node:buffer';
import { ApiError, invalidRequest, readSkillFrontMatter, shorten } from '#protocol';
import { decodeText } from '#sessions';
import type { Settings } from '#settings';
import type { SkillFile, SkillFolder } from '#store';
import type { FormLimits } from '../http/form.ts';

const MANIFEST = 'SKILL.md';
const MAX_PATH_BYTES = 512;
const MAX_NAME_BYTES = 255;

export type SkillLimits = Pick<FormLimits, 'files' | 'bytes'>;

export function skillLimits(
  settings: Pick<Settings, 'PADDOCK_MAX_SKILL_FILES' | 'PADDOCK_MAX_SKILL_BYTES'>,
): SkillLimits {
  const bound = (name: keyof typeof settings, unit: string) => ({
    max: settings[name],
    error: new ApiError(
      'too_large',
      `files: a skill may have ${settings[name]} ${unit} (${name}). Leave some files out.`,
    ),
  });
  return {
    files: bound('PADDOCK_MAX_SKILL_FILES', 'files'),
    bytes: bound('PADDOCK_MAX_SKILL_BYTES', 'bytes, unpacked'),
  };
}

export const invalidFile = (path: string, problem: string): ApiError =>
  invalidRequest(`files: ${JSON.stringify(shorten(path, 200))} ${problem}`);

const namesOf = (path: string): string[] => path.split(/[\\/]/).filter((name) => name !== '' && name !== '.');

/** Matches the files that Finder, Explorer and git leave in a folder. */
export const isClutter = (path: string): boolean =>
  namesOf(path).some((name) => /^(__MACOSX|\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|\.git)$/.test(name));

/** Finds the skill's SKILL.md. One that is nested in another's folder is taken to be an example. */
export function findManifest<File extends { path: string }>(files: File[]): File {
  const found = files
    .map((file) => ({ file, names: namesOf(file.path) }))
    .filter(({ names }) => names.at(-1)?.toLowerCase() === MANIFEST.toLowerCase())
    .map(({ file, names }) => ({
      file,
      exact: names.at(-1) === MANIFEST,
      folder: ['', ...names.slice(0, -1), ''].join('/'),
    }))
    .toSorted((a, b) => (a.folder === b.folder ? Number(b.exact) - Number(a.exact) : a.folder < b.folder ? -1 : 1));
  // Whatever is inside a folder sorts right after it.
  const outermost: typeof found = [];
  for (const each of found) if (!each.folder.startsWith(outermost.at(-1)?.folder ?? '?')) outermost.push(each);
  // If there is a SKILL.md in capitals, a docs/skill.md is only documentation.
  const [first, ...others] = outermost.some(({ exact }) => exact) ? outermost.filter(({ exact }) => exact) : outermost;
  if (!first)
    throw invalidRequest(
      `files: has no ${MANIFEST}. Send the files of the skill's folder, or one zip or .tar.gz of it.`,
    );
  if (others.length === 0) return first.file;
  const folders = [first, ...others].map(({ folder }) => JSON.stringify(folder.slice(1, -1))).join(', ');
  throw invalidRequest(
    `files: holds ${others.length + 1} skills, in ${shorten(folders, 500)}. Upload each of these folders by itself.`,
  );
}

/** Validates a skill's files. The path to its folder is dropped, because the official client sends full local paths. */
export function readFolder(given: SkillFile[]): SkillFolder {
  const kept = given.filter(({ path }) => !isClutter(path));
  const manifest = findManifest(kept);
  const root = namesOf(manifest.path).slice(0, -1);
  const text = decodeText(manifest.content);
  if (text === undefined) throw invalidFile(MANIFEST, 'is not text in UTF-8. Save it in that encoding.');

  const files = kept.map((file): SkillFile => {
    const { content } = file;
    const names = namesOf(file.path);
    if (file === manifest)
      return { path: MANIFEST, executable: false, content: isUtf8(content) ? content : Buffer.from(text) };
    const inner = names.slice(root.length);
    if (inner.length === 0 || inner.includes('..') || root.some((name, depth) => names[depth] !== name))
      throw invalidFile(file.path, `is outside the folder of ${MANIFEST}. Send one skill's folder and nothing else.`);
    const path = inner.join('/');
    if (/\p{Cc}/u.test(path)) throw invalidFile(path, 'has a control character. Rename it.');
    if (Buffer.byteLength(path) > MAX_PATH_BYTES || inner.some((name) => Buffer.byteLength(name) > MAX_NAME_BYTES))
      throw invalidFile(path, `is too long: a path may have ${MAX_PATH_BYTES} bytes, and a name ${MAX_NAME_BYTES}.`);
    // A form has no file modes, and neither has a zip from Windows, so a shebang also makes a file executable.
    return { path, executable: file.executable || content.toString('latin1', 0, 2) === '#!', content };
  });
  refuseClashes(files);
  const header = readSkillFrontMatter(text, root.at(-1) ?? '');
  if (!header.ok) throw invalidRequest(`files: ${MANIFEST} ${header.message}`);
  return { ...header.value, files };
}

function refuseClashes(files: SkillFile[]): void {
  // With a final slash, whatever is inside a path sorts right after it.
  const paths = files.map(({ path }) => `${path}/`).toSorted();
  const clash = paths.find((path, index) => paths[index + 1]?.startsWith(path));
  if (clash) throw invalidFile(clash.slice(0, -1), 'is there twice, or as both a file and a folder.');
}
