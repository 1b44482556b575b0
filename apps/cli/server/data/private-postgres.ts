import { join } from 'node:path';
import { Cluster, writeSecret } from '#cluster';
import { clusterDirectory } from './directory.ts';

/**
 * Marks a cluster that was unpacked from a backup. Starting Postgres erases the evidence, so this file keeps it until
 * the database records it.
 */
export const unpackedNote = (dataDirectory: string): string => join(dataDirectory, 'unpacked');

export function privatePostgres(dataDirectory: string, onLine?: (line: string) => void): Cluster {
  const cluster = new Cluster(clusterDirectory(dataDirectory), { maxConnections: 200, onLine });
  if (cluster.unpacked) writeSecret(unpackedNote(dataDirectory), '');
  return cluster;
}
