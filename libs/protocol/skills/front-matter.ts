import { parse } from 'yaml';
import { z } from 'zod';
import { messageOf, storableText } from '../common/text.ts';
import { tryValidate } from '../common/validate.ts';

const MAX_HEADER_CHARS = 16_384;
const MAX_NAME_LENGTH = 64;
const EXAMPLE = 'It must begin with the lines "---", "name: …", "description: …" and "---".';

const HEADER = /^---[ \t]*\n(.*?)\n[ \t]*(?:---|\.\.\.)[ \t]*(?:\n|$)/s;
const KEY = /^(["']?)([\w.-]+)\1[ \t]*:(?!\/\/)/;
/** The start of a block, or of a quoted value. In `"Ship it" means a release`, the quotes are part of the text. */
const YAML_SYNTAX = /^(?:[|>][\d+-]*[ \t]*(?:#.*)?(?:\n|$)|"(?![^"\\]*"\s*[^\s#])|'(?![^']*'(?!')\s*[^\s#]))/;

/** YAML takes any " #" for a comment, which would cut "issue #12" and "the # of rows" short. */
const COMMENT = { name: /(?:^|\s)#.*/, description: /(?:^|\s\s|\t|(?<=[.!?])\s)#(?:\s.*|$)/ };

const Fields = z.object({
  name: z.string().trim().optional(),
  description: z.string().trim().min(1, 'must say what the skill does and when to use it'),
});

/** `message` says what is wrong, and is worded to follow the file's name: "SKILL.md has no header…". */
type FrontMatter = { ok: true; value: { name: string; description: string } } | { ok: false; message: string };

const slugOf = (name: string): string =>
  name
    .normalize('NFKD')
    .toLowerCase()
    .replace(/\p{M}/gu, '')
    .match(/[a-z0-9]+/g)
    ?.join('-') ?? '';

/** What follows a field's colon, up to the next field. Line numbers stay those of the file. */
function findField(lines: string[], key: string): { line: number; source: string } | undefined {
  const start = lines.findIndex((line) => KEY.exec(line)?.[2]?.toLowerCase() === key);
  if (start < 0) return undefined;
  const length = lines.slice(start + 1).findIndex((line) => KEY.test(line));
  const own = lines.slice(start, length < 0 ? undefined : start + 1 + length);
  return {
    line: start + 2,
    source: own
      .filter((line) => !line.startsWith('#'))
      .join('\n')
      .replace(KEY, ''),
  };
}

/** Unquoted text is taken as written, since people write "Use when: …", which YAML would refuse. */
function plainText(source: string, comment: RegExp): string {
  const lines = source.split('\n').map((line) => line.replace(/^\s+/, '').replace(comment, '').trimEnd());
  return lines.join('\n').replace(/\n(\n*)/g, (_breaks, blank: string) => blank || ' ');
}

/** Only `name` and `description` are parsed, so an error in another field does no harm. */
function parseHeader(header: string): unknown {
  const options = { schema: 'failsafe', logLevel: 'error', maxAliasCount: 10 } as const;
  if (header.trimStart().startsWith('{')) return parse(`\n${header}`, options);
  const indent = /^[ \t]*(?=[^\s#])/m.exec(header)?.[0] ?? '';
  const lines = header.split('\n').map((line) => (line.startsWith(indent) ? line.slice(indent.length) : line));
  const valueOf = (key: keyof typeof COMMENT): unknown => {
    const field = findField(lines, key);
    if (!field) return undefined;
    if (!YAML_SYNTAX.test(field.source.trimStart())) return plainText(field.source, COMMENT[key]);
    const indented = field.source.replace(/\n\t*/g, '\n ');
    return parse(`${'\n'.repeat(field.line - 1)}value: ${indented}`, options).value;
  };
  return { name: valueOf('name'), description: valueOf('description') };
}

/**
 * The name and description at the top of a SKILL.md.
 * @param folderName Stands in for a name that is missing, or has no Latin letter or digit.
 */
export function readSkillFrontMatter(text: string, folderName: string): FrontMatter {
  const wrong = (message: string): FrontMatter => ({ ok: false, message });
  const start = text.trimStart().slice(0, MAX_HEADER_CHARS).replace(/\r\n?/g, '\n').replaceAll('\u00a0', ' ');
  const header = HEADER.exec(start)?.[1];
  if (header === undefined) return wrong(`has no header that ends within ${MAX_HEADER_CHARS} characters. ${EXAMPLE}`);
  let parsed: unknown;
  try {
    parsed = parseHeader(header);
  } catch (error) {
    return wrong(`has a header that is not YAML: ${messageOf(error).split(/:?\n/, 1).join('')}.`);
  }
  const fields = tryValidate(Fields, parsed, 'the header');
  if (!fields.ok) return wrong(`has a wrong header: ${fields.message} ${EXAMPLE}`);
  const name = slugOf(fields.value.name ?? '') || slugOf(folderName);
  if (!name || name.length > MAX_NAME_LENGTH)
    return wrong(
      `needs a name of 1 to ${MAX_NAME_LENGTH} Latin letters, digits and dashes, such as "name: release-notes".`,
    );
  return { ok: true, value: { name, description: storableText(fields.value.description) } };
}
