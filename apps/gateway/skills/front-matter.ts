import { parse } from 'yaml';
import { z } from 'zod';
import { messageOf, read, Refusal, storableText } from '#protocol';

const MAX_HEADER_CHARS = 16_384;
const MAX_NAME_LENGTH = 64;
const EXAMPLE = 'It must begin with the lines "---", "name: …", "description: …" and "---".';

const HEADER = /^---[ \t]*\n(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|$)/s;
/** A value that ends on its line and is not quoted. */
const BARE_VALUE = /^([\w-]+:)[ \t]+([^\s"'|>].*)$(?!\n+[ \t]+\S)/gm;

const Fields = z.object({
  name: z.string().trim().optional(),
  description: z.string().trim().min(1, 'must say what the skill does and when to use it').max(1024),
});

const refusal = (problem: string): Refusal => new Refusal('invalid_request', `files: SKILL.md ${problem}`);

const slugOf = (name: string): string =>
  name
    .normalize('NFKD')
    .toLowerCase()
    .replace(/\p{M}/gu, '')
    .match(/[a-z0-9]+/g)
    ?.join('-') ?? '';

function parseHeader(header: string): unknown {
  // People write "Use when: …" and "issue #12" unquoted, which YAML would refuse or cut short.
  const quoted = header.replace(BARE_VALUE, (_line, key: string, value: string) => `${key} ${JSON.stringify(value)}`);
  try {
    return parse(`\n${quoted}`, { schema: 'failsafe', logLevel: 'error', maxAliasCount: 10 });
  } catch (error) {
    throw refusal(`has a header that is not YAML: ${messageOf(error).split(/:?\n/, 1).join('')}.`);
  }
}

/** @param folderName Stands in for a missing name. */
export function readFrontMatter(text: string, folderName: string): { name: string; description: string } {
  const start = text.trimStart().slice(0, MAX_HEADER_CHARS).replace(/\r\n?/g, '\n').replaceAll('\u00a0', ' ');
  const header = HEADER.exec(start)?.[1];
  if (header === undefined) throw refusal(`has no header that ends within ${MAX_HEADER_CHARS} characters. ${EXAMPLE}`);
  const fields = read(Fields, parseHeader(header), 'the header');
  if (!fields.ok) throw refusal(`has a wrong header: ${fields.message} ${EXAMPLE}`);
  const name = slugOf(fields.value.name || folderName);
  if (!name || name.length > MAX_NAME_LENGTH)
    throw refusal(
      `needs a name of 1 to ${MAX_NAME_LENGTH} Latin letters, digits and dashes, such as "name: release-notes".`,
    );
  return { name, description: storableText(fields.value.description) };
}
