import { timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { Injectable } from '@nestjs/common';
import { parseCookie, stringifySetCookie } from 'cookie';
import { ApiError, CSRF_HEADER, shorten } from '#protocol';
import { hashToken, type Login } from '#store';
import { Service } from '../http/service.ts';

/**
 * `login` signs a person in. `browser` grants nothing: it identifies a browser in which they have signed in before.
 * `oidc` holds a sign-in in progress, and must be sent when the issuer's site redirects the browser back.
 */
type CookieName = 'login' | 'browser' | 'oidc';

const LOOPBACK_HOSTS = ['localhost', '127.0.0.1', '[::1]'];

export const csrfTokenOf = (loginToken: string): string => hashToken(`csrf ${loginToken}`);

export const sameSecret = (a: string, b: string): boolean =>
  timingSafeEqual(Buffer.from(hashToken(a)), Buffer.from(hashToken(b)));

/** Reads and writes cookies, and makes the origin and CSRF checks that keep other sites from using them. */
@Injectable()
export class Cookies extends Service {
  get({ headers }: IncomingMessage, cookie: CookieName): string | undefined {
    return parseCookie(headers.cookie ?? '')[this.nameOf(cookie)] || undefined;
  }

  /** The value of a Set-Cookie header. */
  setCookie(cookie: CookieName, value: string, maxAge: number): string {
    const { secure } = this;
    return stringifySetCookie({
      name: this.nameOf(cookie),
      value,
      maxAge,
      secure,
      path: '/',
      httpOnly: true,
      sameSite: cookie === 'oidc' ? 'lax' : 'strict',
    });
  }

  setLogin({ token, expiresAt }: Login): string {
    return this.setCookie('login', token, Math.ceil((expiresAt.getTime() - Date.now()) / 1000));
  }

  /** The Host header is ignored, so a domain that an attacker points at this gateway is refused like any other origin. */
  checkOrigin({ headers: { origin } }: IncomingMessage, { exactly = false } = {}): void {
    const own = new URL(this.publicUrl.value);
    const aliases = exactly || this.settings.PADDOCK_PUBLIC_URL ? [] : LOOPBACK_HOSTS;
    const origins = [own, ...aliases.map((host) => new URL(`http://${host}:${own.port}`))].map((url) => url.origin);
    if (origin !== undefined && origins.includes(origin)) return;
    throw new ApiError(
      'origin_refused',
      `Origin: is ${shorten(origin ?? 'missing', 200)}, and must be ${own.origin}. Open Paddock at that address, or have the operator set PADDOCK_PUBLIC_URL to the one in use.`,
    );
  }

  /** Throws unless a request that carries this login's cookie comes from one of Paddock's own pages. */
  checkCsrf(request: IncomingMessage, loginToken: string): void {
    const { method, headers } = request;
    const reads = method === 'GET' || method === 'HEAD';
    // SameSite still sends the cookie from another port or a sibling domain, whose images and scripts send no Origin.
    const foreign = headers['sec-fetch-site'] === 'same-site' || headers['sec-fetch-site'] === 'cross-site';
    if (!reads || foreign || headers.upgrade || headers.origin) this.checkOrigin(request);
    if (reads || sameSecret(String(headers[CSRF_HEADER]), csrfTokenOf(loginToken))) return;
    throw new ApiError(
      'csrf_refused',
      `${CSRF_HEADER}: is missing or out of date. Send the csrf_token of GET /v1/auth/me.`,
    );
  }

  private get secure(): boolean {
    return new URL(this.publicUrl.value).protocol === 'https:';
  }

  /** A browser accepts a cookie with this prefix from the host itself only, so a sibling domain cannot plant one. */
  private nameOf(cookie: CookieName): string {
    return `${this.secure ? '__Host-' : ''}paddock_${cookie}`;
  }
}
