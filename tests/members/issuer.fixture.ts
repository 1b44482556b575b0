import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { afterAll, beforeAll, jest } from '@jest/globals';
import { parseSetCookie, stringifyCookie } from 'cookie';
import type { Http } from '#testing';

interface Claims {
  sub: string;
  email?: string;
  email_verified?: boolean;
  xms_edov?: boolean;
  name?: string;
}

export const account = (claims: Partial<Claims> = {}): Claims => ({
  sub: randomUUID(),
  email: `${randomUUID()}@example.com`,
  email_verified: true,
  ...claims,
});

const PAGE = `<!doctype html><title>Issuer</title><link rel="icon" href="data:,">
  <form method="post"><button>Confirm</button></form>`;

/** Starts a real oidc-provider. It is at localhost, so that a browser treats it and the gateway at 127.0.0.1 as two sites. */
export function useIssuer() {
  const server = createServer();
  const clients = new Map<string, object>();
  const issuer = {
    url: '',
    host: '',
    /** The person who signs in at the issuer's page. With null, they cancel. */
    visitor: account() as Claims | null,
    /** JSON bodies that replace the provider's answers, by path. */
    overrides: new Map<string, string>(),
    requests: 0,

    /** Registers a client for the key's owner, and returns the body that connects it. */
    async register(owner: Http) {
      const { redirect_uri } = await owner.call('listOidcConnections');
      const client = { client_id: randomUUID(), client_secret: randomUUID() };
      clients.set(client.client_id, { ...client, redirect_uris: [redirect_uri] });
      return { name: 'Example ID', issuer: issuer.url, ...client };
    },

    connect: async (owner: Http, fields: object = {}) =>
      owner.call('createOidcConnection', { body: { ...(await issuer.register(owner)), ...fields } }),

    /** Follows the issuer's redirects as a browser would, and returns the callback address. */
    async visit(start: string): Promise<string> {
      const cookies: Record<string, string | undefined> = {};
      let url = new URL(start);
      while (url.origin === issuer.url) {
        const method = url.pathname.startsWith('/interaction/') ? 'POST' : 'GET';
        const reply = await fetch(url, { method, redirect: 'manual', headers: { cookie: stringifyCookie(cookies) } });
        const [location, text] = [reply.headers.get('location'), await reply.text()];
        if (!location) throw new Error(`The issuer answered ${reply.status}: ${text}`);
        for (const { name, value } of reply.headers.getSetCookie().map((line) => parseSetCookie(line)))
          cookies[name] = value;
        url = new URL(location, url);
      }
      return url.href;
    },
  };

  beforeAll(async () => {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    issuer.host = `localhost:${(server.address() as AddressInfo).port}`;
    issuer.url = `http://${issuer.host}`;
    // oidc-provider warns that it keeps its state in memory, and that it is supported from Node 22 on.
    const warn = jest.spyOn(console, 'warn').mockReturnValue();
    const { Provider } = await import('oidc-provider');
    const provider = new Provider(issuer.url, {
      jwks: { keys: [{ ...newKey(), kid: 'only' }] },
      cookies: { keys: [randomUUID()] },
      claims: { openid: ['sub', 'email', 'email_verified', 'xms_edov'], email: [], profile: ['name'] },
      features: { devInteractions: { enabled: false } },
      pkce: { required: () => true },
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
      // As with Entra ID, the claims of a visitor who has xms_edov are only in the ID token. Other claims are in userinfo.
      findAccount: (_context, sub) => ({
        accountId: sub,
        claims: (use) => ({
          ...(use === (issuer.visitor?.xms_edov === undefined ? 'userinfo' : 'id_token') && issuer.visitor),
          sub,
        }),
      }),
    });
    warn.mockRestore();
    provider.Client.find = async (id) => Reflect.construct(provider.Client, [clients.get(id)]);
    const serve = provider.callback();

    async function handle(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
      issuer.requests++;
      const override = issuer.overrides.get(request.url ?? '');
      if (override) return response.setHeader('content-type', 'application/json').end(override);
      if (!request.url?.startsWith('/interaction/')) return serve(request, response);
      if (request.method === 'GET') return response.setHeader('content-type', 'text/html').end(PAGE);
      if (!issuer.visitor) return provider.interactionFinished(request, response, { error: 'access_denied' });
      const { params } = await provider.interactionDetails(request, response);
      const login = { accountId: issuer.visitor.sub };
      const grant = new provider.Grant({ ...login, clientId: String(params.client_id) });
      grant.addOIDCScope(String(params.scope));
      return provider.interactionFinished(request, response, { login, consent: { grantId: await grant.save() } });
    }
    server.on('request', (request, response) => void handle(request, response));
  });
  afterAll(() => {
    server.close().closeAllConnections();
  });
  return issuer;
}

export const newKey = () => generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' });
