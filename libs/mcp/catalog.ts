// A server's list of tools is untrusted. Each tool is validated separately, so that a bad one does not disable the rest.
import { z } from 'zod';
import { nestsDeeperThan, tryValidate, shorten, storable } from '#protocol';

const MAX_PAGES = 100;
const MAX_LISTED = 2000;
const MAX_DESCRIPTION_CHARS = 10_000;
/** Past this, code that walks a schema could run out of stack. */
const MAX_SCHEMA_DEPTH = 200;

export const ToolPage = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });
export type ToolPage = z.infer<typeof ToolPage>;

const Named = z.object({ name: z.string() });

const Entry = z.object({
  name: z.string().regex(/^\P{C}{1,128}$/u, 'must be 1 to 128 visible characters'),
  description: z.string().nullish(),
  inputSchema: z.looseObject({}).catch({}),
  annotations: z.object({ readOnlyHint: z.boolean() }).catch({ readOnlyHint: false }),
  execution: z
    .object({
      taskSupport: z.string().refine((support) => support !== 'required', 'asks for tasks, which Paddock lacks'),
    })
    .partial()
    .nullish(),
});

export interface ListedTool {
  description: string;
  /** As the server wrote it, except that arguments are always an object. */
  inputSchema: { type: 'object' } & Record<string, unknown>;
  readOnlyHint?: true;
}

export interface ToolCatalog {
  /** By name, in the server's order. */
  tools: Map<string, ListedTool | { problem: string }>;
  /** Why the list may be incomplete, or null if it is complete. */
  cutShort: string | null;
  /** Roughly how much memory it takes. */
  chars: number;
}

function readTool(entry: unknown, clean: (text: string) => string): ListedTool | { problem: string } {
  const tool = tryValidate(Entry, entry, 'the tool');
  if (!tool.ok) return { problem: tool.message.replace(/\.$/, '') };
  const given = nestsDeeperThan(tool.value.inputSchema, MAX_SCHEMA_DEPTH) ? {} : tool.value.inputSchema;
  const fixed = tool.value.name + JSON.stringify(given);
  if (clean(fixed) !== fixed) return { problem: 'its name or schema holds the token' };
  const description = shorten(clean(tool.value.description ?? ''), MAX_DESCRIPTION_CHARS);
  const { readOnlyHint } = tool.value.annotations;
  return storable({ description, inputSchema: { ...given, type: 'object' }, ...(readOnlyHint && { readOnlyHint }) });
}

/** Reads every page. If two tools have the same name, the first is kept. */
export async function readCatalog(
  page: (cursor: string | undefined) => Promise<ToolPage>,
  clean: (text: string) => string,
): Promise<ToolCatalog> {
  const tools: ToolCatalog['tools'] = new Map();
  const cursors = new Set<string>();
  const ended = (cutShort: string | null): ToolCatalog => ({
    tools,
    cutShort,
    chars: JSON.stringify([...tools]).length,
  });
  for (let cursor: string | undefined; ;) {
    const { tools: entries, nextCursor } = await page(cursor);
    for (const entry of entries.slice(0, MAX_LISTED + 1)) {
      const name = clean(Named.safeParse(entry).data?.name ?? '');
      if (tools.has(name)) continue;
      if (tools.size === MAX_LISTED) return ended(`it lists more than ${MAX_LISTED} tools`);
      tools.set(name, readTool(entry, clean));
    }
    if (!nextCursor) return ended(null);
    if (cursors.has(nextCursor)) return ended('its list of tools repeats a cursor');
    if (cursors.add(nextCursor).size === MAX_PAGES) return ended(`its list of tools has more than ${MAX_PAGES} pages`);
    cursor = nextCursor;
  }
}
