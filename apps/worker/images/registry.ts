import { createHash } from 'node:crypto';
import { z } from 'zod';
import { AddressError, followRedirects, readStart } from '#egress';
import { messageOf, type ImageReference } from '#protocol';
import { LOGIN_VARIABLE } from './logins.ts';

const MAX_DOCUMENT_BYTES = 4 * 1024 * 1024;
const MAX_REDIRECTS = 5;
const ACCEPT = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');

const Token = z.string().regex(/^[!-~]+$/);
const TokenReply = z.union([
  z.object({ token: Token }).transform(({ token }) => token),
  z.object({ access_token: Token }).transform(({ access_token }) => access_token),
]);

/** Its message is for the user. It never quotes a registry, which may repeat the login. */
export class PullError extends Error {}

export interface RegistryAccess {
  /** Makes the address check. */
  fetch: typeof fetch;
  /** Why the policy forbids a URL. */
  problemWith(url: URL): string | null;
  /** Whether the host is on a private network that the operator has opened. Only there may plain HTTP be used. */
  isPrivate(url: URL): Promise<boolean>;
  login: string | undefined;
  signal: AbortSignal;
}

/** Reads one repository of a registry. The login, and the tokens that it earns, stay in here. */
export class Registry {
  #origin: Promise<string> | undefined;
  #authorization: string | undefined;

  constructor(
    private readonly image: ImageReference,
    private readonly access: RegistryAccess,
  ) {}

  /** The digest that the image's name stands for now. */
  async resolve(): Promise<string> {
    const { version } = this.image;
    const { bytes, whole } = await readStart((await this.get(`manifests/${version}`)).body, MAX_DOCUMENT_BYTES);
    const digest = `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
    if (whole && (digest === version || !version.includes(':'))) return digest;
    throw new PullError('The registry sent a manifest that is too large, or has another digest.');
  }

  /** Rejects unless the registry has it. @param path Within the repository. */
  async get(path: string): Promise<Response> {
    const origin = await (this.#origin ??= this.#findOrigin());
    const url = new URL(`/v2/${this.image.repository}/${path}`, origin);
    let response = await this.#follow(url, this.#authorization);
    // A token may also expire during a long pull. A host that the registry redirects to may not ask for the login.
    if (response.status === 401 && new URL(response.url).origin === url.origin) {
      await response.body?.cancel();
      this.#authorization = await this.#answer(response.headers.get('www-authenticate') ?? '');
      response = await this.#follow(url, this.#authorization);
    }
    return this.#accepted(response);
  }

  async #findOrigin(): Promise<string> {
    const secure = new URL(`https://${this.image.host}/v2/`);
    try {
      await (await this.#send(secure)).body?.cancel();
      return secure.origin;
    } catch (error) {
      // A bad certificate is no reason to do without one.
      const hasNoTls = error instanceof PullError && /^(ERR_SSL_|ECONNREFUSED)/.test(String(error.cause));
      if (hasNoTls && (await this.access.isPrivate(secure))) return `http://${this.image.host}`;
      throw error;
    }
  }

  /** Resolves to the Authorization header that a challenge asks for. */
  async #answer(challenge: string): Promise<string | undefined> {
    const { login } = this.access;
    const basic = login && `Basic ${Buffer.from(login).toString('base64')}`;
    if (!/^bearer /i.test(challenge)) return basic;
    const field = (name: string) => new RegExp(`[ ,]${name}="([^"]*)"`, 'i').exec(challenge)?.[1];
    const [url, service] = [URL.parse(field('realm') ?? ''), field('service')];
    if (!url) throw new PullError('The registry asks for a token, and does not say where to get one.');
    if (service) url.searchParams.set('service', service);
    url.searchParams.set('scope', `repository:${this.image.repository}:pull`);
    const { body } = await this.#accepted(await this.#follow(url, basic));
    const { bytes } = await readStart(body, MAX_DOCUMENT_BYTES);
    try {
      return `Bearer ${TokenReply.parse(JSON.parse(bytes.toString()))}`;
    } catch {
      throw new PullError("The registry's token service sent no token.");
    }
  }

  async #accepted(response: Response): Promise<Response> {
    const { ok, status } = response;
    if (ok) return response;
    await response.body?.cancel();
    if (status === 404) throw new PullError('The registry has no such image. Check its name and tag.');
    if (status === 429) throw new PullError('The registry is limiting pulls. Try later, or with a login.');
    if (status !== 401 && status !== 403) throw new PullError(`The registry answered with the status ${status}.`);
    throw new PullError(
      this.access.login
        ? `The registry refused the login, or has no such image. ${LOGIN_VARIABLE} must be user:password.`
        : `The registry wants a login, or has no such image. Give the session a vault with a ${LOGIN_VARIABLE} for its host.`,
    );
  }

  async #follow(first: URL, authorization: string | undefined): Promise<Response> {
    const send = (url: URL) => this.#send(url, url.origin === first.origin ? authorization : undefined);
    const { response } = await followRedirects(first, { max: MAX_REDIRECTS, send });
    if (!response) throw new PullError(`The registry redirected more than ${MAX_REDIRECTS} times.`);
    return response;
  }

  async #send(url: URL, authorization?: string): Promise<Response> {
    const { access } = this;
    const problem = access.problemWith(url);
    if (problem) throw new PullError(problem);
    if (url.protocol !== 'https:' && !(await access.isPrivate(url)))
      throw new PullError(`The registry points to ${url.host} without https.`);
    const headers = { accept: ACCEPT, 'accept-encoding': 'identity', ...(authorization && { authorization }) };
    try {
      return await access.fetch(url, { headers, redirect: 'manual', signal: access.signal });
    } catch (error) {
      if (error instanceof AddressError) throw new PullError(error.message);
      const cause = (error as { cause?: { code?: string } }).cause?.code ?? messageOf(error);
      throw new PullError(`${url.host} could not be reached (${cause}).`, { cause });
    }
  }
}
