import { readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';

const BUILT = new URL('../../../dashboard/', import.meta.url);

const TYPES: Record<string, string> = {
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.txt': 'text/plain; charset=utf-8',
  '.svg': 'image/svg+xml',
  '.woff2': 'font/woff2',
};

interface Asset {
  type: string;
  bytes: Buffer;
  gzipped: Buffer | null;
  /** Whether its name changes with its content. */
  hashed: boolean;
}

/** Null if the build has no such file. */
export function readBuilt(path: string): Promise<Buffer | null> {
  return readFile(new URL(path, BUILT)).catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT') return null;
    throw error;
  });
}

/** The dashboard's scripts, styles and fonts. Each is read and compressed once. Only files that exist are cached. */
export class AssetCache {
  private readonly cache = new Map<string, Asset>();

  async get(name: string): Promise<Asset | null> {
    const type = TYPES[extname(name)];
    if (!type || !/^\w[\w.-]{0,200}$/.test(name)) return null;
    const known = this.cache.get(name);
    if (known) return known;
    const bytes = await readBuilt(`assets/${name}`);
    if (!bytes) return null;
    const gzipped = type.startsWith('font/') ? null : await promisify(gzip)(bytes);
    const asset = { type, bytes, gzipped, hashed: !name.endsWith('.txt') };
    this.cache.set(name, asset);
    return asset;
  }
}
