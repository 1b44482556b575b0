import MiniSearch from 'minisearch';
import { mcpAlias, ToolQuery, type McpTool } from '#agent';
import { head, isObject, shorten } from '#protocol';

const MAX_DESCRIBED = 5;
const MAX_HINTED = 10;
const MAX_WORDS = 20;
const HINT_CHARS = 100;
/** Only the start of a description is indexed, since it says what the tool does. The rest would blur the ranking. */
const INDEXED_CHARS = 600;

/** Splits `listOpenIssues` and `list_open_issues` alike. In scripts without spaces, each character counts as a word. */
const wordsOf = (text: string): string[] =>
  text
    .replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2')
    .replace(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]/gu, ' $& ')
    .match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];

const nameOf = ({ server, tool }: McpTool): string => mcpAlias(server, tool);

/** Returns the best match first. An exact name always leads, so that every tool can be found whatever its rank. */
async function ranked(tools: readonly McpTool[], query: string): Promise<McpTool[]> {
  const index = new MiniSearch({
    fields: ['tool', 'server', 'description', 'fields'],
    tokenize: wordsOf,
    processTerm: (word) => word.toLowerCase().replace(/(?<=..[^s])s$/, ''),
  });
  const documents = tools.map(({ server, tool, description, inputSchema: { properties } }, id) => ({
    id,
    tool,
    server,
    description: head(description, INDEXED_CHARS),
    fields: head(Object.keys(isObject(properties) ? properties : {}).join(' '), INDEXED_CHARS),
  }));
  await index.addAllAsync(documents, { chunkSize: 200 });
  const hits = index.search([...new Set(wordsOf(query))].slice(0, MAX_WORDS).join(' '), {
    boost: { tool: 3, fields: 0.5 },
    prefix: ({ length }) => length > 2,
    fuzzy: ({ length }) => length > 4 && length < 30 && 0.2,
  });
  const named = tools.filter((each) => each.tool === query || nameOf(each) === query);
  return [...new Set([...named, ...hits.flatMap(({ id }) => tools[Number(id)] ?? [])])];
}

/** Keeps as many of the first lines as fit, and at least one. */
function fitting(lines: string[], maxChars: number): string[] {
  let room = maxChars;
  return lines.filter(({ length }, index) => (room -= length + 1) >= 0 || index === 0);
}

function listing(tools: readonly McpTool[], offset: number, maxChars: number): string {
  const names = fitting(tools.slice(offset).map(nameOf), maxChars);
  const next = offset + names.length;
  const more = next < tools.length ? ` For more names, give the offset ${next}.` : '';
  return [`There are ${tools.length} tools. Search for a name to get its schema.${more}`, ...names].join('\n');
}

/** Answers a call of the search tool, in about `maxChars` unless the best match alone is longer. */
export async function findTools(tools: readonly McpTool[], input: unknown, maxChars: number): Promise<string> {
  const given = ToolQuery.parse(input);
  const [query, offset] = [given.query?.trim() ?? '', given.offset ?? 0];
  if (query === '' || query === '*') return listing(tools, offset, maxChars);
  const found = (await ranked(tools, query)).slice(offset);
  if (found.length === 0) return 'No tool matches. Try other words, or leave out the query to list every name.';

  const describe = (each: McpTool): string =>
    JSON.stringify({ name: nameOf(each), description: each.description, input_schema: each.inputSchema });
  const hint = (each: McpTool): string =>
    `${nameOf(each)}: ${shorten(each.description.replace(/\s+/g, ' '), HINT_CHARS)}`;
  const described = fitting(found.slice(0, MAX_DESCRIBED).map(describe), maxChars * 0.75);
  const rest = found.slice(described.length);
  const hints = fitting(rest.slice(0, MAX_HINTED).map(hint), maxChars * 0.25);
  const more = `${rest.length} more match. For their schemas, search for a name or give the offset ${offset + described.length}.`;
  return [...described, ...(rest.length > 0 ? [more, ...hints] : [])].join('\n');
}
