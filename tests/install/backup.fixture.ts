import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import pg from 'pg';
import { mainOf, scratchDirectory } from '#testing';

/** Runs the commands that follow a comment of this name in docs/backup.md. Resolves to the secret key that they leave set. */
export async function followManual(
  name: 'archive' | 'unpack' | 'back-up' | 'restore' | 'restore-store' | 'restore-workspaces',
  folder: string,
  settings: Record<string, string>,
  uid?: number,
): Promise<string> {
  const page = readFileSync(new URL('../../docs/backup.md', import.meta.url), 'utf8');
  const commands = new RegExp(`<!-- ${name} -->\\s+\`\`\`sh\\n([^]*?)\`\`\``).exec(page)?.[1];
  if (!commands) throw new Error(`docs/backup.md has no commands named ${name}`);
  const script = `paddock() { "$NODE" "$CLI" "$@"; }\n${commands}printf %s "$PADDOCK_SECRET_KEY"`;
  const env = { PATH: process.env.PATH, NODE: process.execPath, CLI: mainOf('cli'), ...settings };
  return (await promisify(execFile)('sh', ['-ec', script], { cwd: folder, env, uid })).stdout;
}

/** Each table's rows and each sequence's position, as a superuser sees them. */
export async function contentsOf(adminUrl: string): Promise<Record<string, object[]>> {
  const client = new pg.Client(adminUrl);
  await client.connect();
  try {
    const { rows: relations } = await client.query<{ name: string; kind: string }>(
      `SELECT relname AS name, relkind AS kind FROM pg_class
       WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'S')`,
    );
    const contents: Record<string, object[]> = {};
    for (const { name, kind } of relations) {
      const select =
        kind === 'S'
          ? `SELECT jsonb_build_object('last_value', last_value) AS row FROM "${name}"`
          : `SELECT to_jsonb(t) AS row FROM "${name}" t ORDER BY 1`;
      contents[name] = (await client.query<{ row: object }>(select)).rows.map(({ row }) => row);
    }
    return contents;
  } finally {
    await client.end();
  }
}

/** Runs one of the operator's commands on a database, and resolves to what it printed. */
export async function paddockOn(DATABASE_URL: string, words: string, more?: Record<string, string>): Promise<string> {
  const env = { PATH: process.env.PATH, PADDOCK_DATA_DIR: scratchDirectory(), ...more, DATABASE_URL };
  return (await promisify(execFile)(process.execPath, [mainOf('cli'), ...words.split(' ')], { env })).stdout;
}
