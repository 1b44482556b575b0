import { z } from 'zod';

const LABEL = '[a-z0-9](?:[a-z0-9-]*[a-z0-9])?';
const HOST = new RegExp(`^${LABEL}(?:\\.${LABEL})*(?::\\d{1,5})?$`);
const PART = '[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*';
const PATH = new RegExp(`^(${PART}(?:/${PART})*)(?::(\\w[\\w.-]{0,127}))?(?:@(sha256:[0-9a-f]{64}))?$`);
const DOCKER_HUB = ['docker.io', 'index.docker.io'];

export const ImageDigest = z.string().regex(/^sha256:[0-9a-f]{64}$/);

export interface ImageReference {
  /** As the name has it, with its port. */
  registry: string;
  /** Where the registry's API is. */
  host: string;
  repository: string;
  /** The digest if the name has one, or else the tag. */
  version: string;
}

/** Reads a name as Docker does: without a registry it is on Docker Hub, and without a tag it is `latest`. */
export function parseImage(name: string): ImageReference | null {
  const [, named, rest = name] = /^(localhost|[^/]*[.:][^/]*)\/(.*)$/.exec(name) ?? [];
  const registry = named ?? 'docker.io';
  const [, path, tag = 'latest', digest] = PATH.exec(rest) ?? [];
  if (path === undefined || !HOST.test(registry) || !URL.canParse(`https://${registry}`)) return null;
  const isHub = DOCKER_HUB.includes(registry);
  return {
    registry,
    host: isHub ? 'registry-1.docker.io' : registry,
    repository: isHub && !path.includes('/') ? `library/${path}` : path,
    version: digest ?? tag,
  };
}

export const ImageName = z
  .string()
  .max(400, { abort: true })
  .refine((name) => parseImage(name) !== null, 'must name an image, such as node:22 or registry.example/team/app:1.2')
  .describe("The OCI image that new sessions run on. With null, they run on their runner's own system.");
