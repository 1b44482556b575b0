// What `paddock run` gives a session besides its task: repositories and files.
import { openAsBlob } from 'node:fs';
import { access, constants, stat } from 'node:fs/promises';
import { basename, join, relative, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { PaddockError, type Client } from '#client';
import {
  messageOf,
  tryValidate,
  repositoriesAmong,
  repositoryName,
  ResourceParams,
  UPLOADS_FOLDER,
  type Session,
  type SessionResource,
} from '#protocol';
import type { RepoOption } from './repo-options.ts';
import { isId } from '../client/listing.ts';
import { UsageError } from '../common/usage-error.ts';

const UPLOAD_TIMEOUT_MS = 60 * 60_000;

type RepositoryParams = Extract<ResourceParams, { type: 'github_repository' }>;
type AttachedResource = Exclude<ResourceParams, { type: 'memory_store' }>;

/** `source` is a path on this machine, or the id of a file that was uploaded before. */
interface FileToAttach {
  source: string;
  mount_path: string;
}

export interface RunAttachments {
  repositories: RepositoryParams[];
  files: FileToAttach[];
}

/** Checks the options as far as is possible before anything is sent. */
export async function readAttachments(repos: RepoOption[] = [], paths: string[] = []): Promise<RunAttachments> {
  const repositories = repos.map(repositoryOf);
  const files = new Map<string, FileToAttach>();
  for (const path of paths) {
    const file = await fileOf(path);
    const rival = files.get(file.mount_path);
    if (rival && rival.source !== file.source)
      throw new UsageError(`--file: ${rival.source} and ${file.source} would both be ${file.mount_path}. Rename one.`);
    files.set(file.mount_path, file);
  }
  return { repositories, files: [...files.values()] };
}

/** No message quotes an address or a variable's name, since either may be a token that was typed in the wrong place. */
function repositoryOf({ address, trusted, tokenEnv }: RepoOption): RepositoryParams {
  const refusal = (problem: string) => new UsageError(`--repo: ${problem}`);
  const [, written = '', ref] = /^([^#]*)(?:#(.*))?$/s.exec(address.trim()) ?? [];
  const [, sshHost, sshPath] = /^(?:ssh:\/\/)?git@([\w.-]+)(?::\d+(?=\/))?[:/]\/?(.+)$/.exec(written) ?? [];
  if (sshHost) throw refusal(`Paddock clones over HTTPS, not SSH. Try https://${sshHost}/${sshPath}.`);
  const url = /^[\w-]+(\.[\w-]+)+(:\d+)?\//.test(written) ? `https://${written}` : written;
  const parsed = URL.parse(url);
  if (!parsed)
    throw refusal(
      'give an HTTPS address, such as https://github.com/acme/shop. The server clones it, so a folder of this machine must be pushed first.',
    );
  if (parsed.username || parsed.password)
    throw refusal('the address must hold no user or token. Put the token in a variable, and add --token-env VARIABLE.');
  const token = tokenEnv === undefined ? undefined : process.env[tokenEnv];
  if (tokenEnv !== undefined && !token?.trim())
    throw new UsageError("--token-env: that variable is empty or not exported. Give a variable's name, with no $.");

  const checkout = ref === undefined ? undefined : checkoutOf(ref);
  const params = { type: 'github_repository', url, checkout, authorization_token: token, paddock: { trusted } };
  const result = tryValidate(ResourceParams.options[1], params, 'address');
  if (!result.ok) throw refusal(result.message);
  return result.value;
}

const checkoutOf = (ref: string): RepositoryParams['checkout'] =>
  /^[\da-f]{7,64}$/i.test(ref)
    ? { type: 'commit', sha: ref }
    : { type: 'branch', name: ref.replace(/^refs\/heads\//, '') };

/** A file below the working directory keeps its path, so that the task can name it as the user sees it. */
async function fileOf(path: string): Promise<FileToAttach> {
  if (isId('file', path)) return { source: path, mount_path: join(UPLOADS_FOLDER, path) };
  try {
    const found = await stat(path);
    if (found.isDirectory()) throw new Error('it is a folder. Name its files, or pack it with tar or zip');
    if (!found.isFile()) throw new Error('it is a pipe or a device. Save its content in a file first');
    await access(path, constants.R_OK);
  } catch (error) {
    throw new UsageError(`--file: cannot read ${path}: ${messageOf(error)}.`);
  }
  const within = relative('.', path);
  return {
    source: resolve(path),
    mount_path: join(UPLOADS_FOLDER, within.startsWith('../') ? basename(path) : within),
  };
}

/** Repositories of one name get the folders NAME, NAME-2 and so on. */
function withMountPaths(repositories: RepositoryParams[], existing: readonly SessionResource[]): RepositoryParams[] {
  const taken = new Set(existing.map(({ mount_path }) => mount_path));
  return repositories.map((repository) => {
    const first = `/workspace/${repositoryName(repository.url)}`;
    let mount_path = first;
    for (let copy = 2; taken.has(mount_path); copy++) mount_path = `${first}-${copy}`;
    taken.add(mount_path);
    return { ...repository, mount_path };
  });
}

/** Uploads the files, and calls `use`. If it fails, the uploads that it has not marked as `kept` are deleted. */
async function withUploads<T>(
  client: Client,
  files: FileToAttach[],
  use: (resources: AttachedResource[], kept: (resource: AttachedResource) => void) => Promise<T>,
): Promise<T> {
  const unused = new Set<string>();
  try {
    const resources: AttachedResource[] = [];
    for (const { source, mount_path } of files) {
      const file_id = isId('file', source) ? source : await upload(client, source);
      if (file_id !== source) unused.add(file_id);
      resources.push({ type: 'file', file_id, mount_path });
    }
    return await use(resources, (resource) => resource.type === 'file' && unused.delete(resource.file_id));
  } catch (error) {
    // After a lost connection the request may have succeeded, so the session may be using the uploads.
    if (!(error instanceof PaddockError && error.code === 'connection_failed'))
      await Promise.allSettled([...unused].map((id) => client.deleteFile(id)));
    throw error;
  }
}

async function upload(client: Client, path: string): Promise<string> {
  const file = new File([await openAsBlob(path)], basename(path));
  const { id } = await client.uploadFile({ file }, { timeoutMs: UPLOAD_TIMEOUT_MS }).catch((error: unknown) => {
    throw new UsageError(`--file: cannot upload ${path}: ${messageOf(error)}`);
  });
  return id;
}

/** Uploads the files, and calls `open` to create a session with all the resources. */
export function createWithAttachments<T>(
  client: Client,
  { repositories, files }: RunAttachments,
  open: (resources: ResourceParams[]) => Promise<T>,
): Promise<T> {
  return withUploads(client, files, (uploaded) => open([...withMountPaths(repositories, []), ...uploaded]));
}

/** Updates a repository that the session already has, and replaces a file that is at the same path. */
export async function attachToSession(
  client: Client,
  session: Session,
  { repositories, files }: RunAttachments,
): Promise<void> {
  const added: RepositoryParams[] = [];
  for (const repository of repositories) {
    const { url, checkout, authorization_token, paddock } = repository;
    const known = repositoriesAmong(session.resources).find(
      (other) => other.url === url && (!checkout || isDeepStrictEqual(checkout, other.checkout)),
    );
    if (!known) added.push(repository);
    else if (authorization_token || paddock?.trusted === false)
      await client.updateResource(session.id, known.id, {
        paddock,
        ...(authorization_token && { authorization_token }),
      });
  }
  await withUploads(client, files, async (uploaded, kept) => {
    for (const resource of [...withMountPaths(added, session.resources), ...uploaded]) {
      const old = session.resources.find(({ mount_path }) => mount_path === resource.mount_path);
      if (old) await client.deleteResource(session.id, old.id);
      await client.addResource(session.id, resource);
      kept(resource);
    }
  });
}
