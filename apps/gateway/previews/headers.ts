// The app is told that it is on http://localhost:PORT, as through an SSH tunnel. So dev servers' checks of Host and Origin
// pass with no set-up.
import type { IncomingMessage } from 'node:http';
import { endToEnd, without, type Header } from '#egress';
import { CSRF_HEADER } from '#protocol';
import { sameSecret } from '../auth/cookies.ts';

const PADDOCK_COOKIE = /^\s*(__Host-)?paddock_(login|browser|oidc)\s*=/i;
const PADDOCK_TOKEN = /^pd[a-z]_[\da-f]{64}$/;
/** Frameworks compare these with Origin, or check them as they do Host. */
const NOT_FOR_THE_APP = new RegExp(`^(forwarded|x-forwarded-.*|${CSRF_HEADER})$`, 'i');
/** These act beyond the preview's origin, or instruct a load balancer. */
const NOT_FOR_THE_BROWSER =
  /^(clear-site-data|alt-svc|strict-transport-security|origin-agent-cluster|referrer-policy|x-accel-.*|x-sendfile)$/i;

const ISOLATION: Header[] = [
  // The origin is the link's secret.
  ['Referrer-Policy', 'same-origin'],
  // This keeps two previews from joining their origins with document.domain.
  ['Origin-Agent-Cluster', '?1'],
];

export interface Translation {
  /** As the browser has it. */
  origin: string;
  port: number;
  operatorKey: string | undefined;
}

function isPaddockKey(value: string, operatorKey: string | undefined): boolean {
  const key = value.replace(/^Bearer +/i, '');
  return PADDOCK_TOKEN.test(key) || (operatorKey !== undefined && sameSecret(key, operatorKey));
}

export function headersForApp(request: IncomingMessage, { origin, port, operatorKey }: Translation): Header[] {
  const host = `localhost:${port}`;
  // The Host header has the port that the browser used, which a tunnel may have changed.
  const own = [origin, `${new URL(origin).protocol}//${request.headers.host}`];
  const translate = ([name, value]: Header): Header[] => {
    switch (name.toLowerCase()) {
      case 'origin':
      case 'referer': {
        const prefix = own.find((each) => `${value}/`.startsWith(`${each}/`));
        return [[name, prefix ? `http://${host}${value.slice(prefix.length)}` : value]];
      }
      case 'cookie': {
        const kept = value.split(';').filter((pair) => !PADDOCK_COOKIE.test(pair));
        return kept.length > 0 ? [[name, kept.join(';').trim()]] : [];
      }
      case 'authorization':
      case 'x-api-key':
        return isPaddockKey(value, operatorKey) ? [] : [[name, value]];
      default:
        return [[name, value]];
    }
  };
  return [['Host', host], ...without(endToEnd(request), NOT_FOR_THE_APP).flatMap(translate)];
}

export function headersForBrowser(reply: IncomingMessage, { origin, port }: Translation): Header[] {
  const local = new RegExp(
    String.raw`^(https?:)?//(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]):${port}(?=[/?#]|$)`,
    'i',
  );
  const translate = ([name, value]: Header): Header => {
    switch (name.toLowerCase()) {
      case 'location':
      case 'access-control-allow-origin':
        return [name, value.replace(local, origin)];
      case 'set-cookie':
        // Without a Domain, a cookie is sent to this one host.
        return [name, value.replaceAll(/;\s*domain\s*=[^;]*/gi, '')];
      default:
        return [name, value];
    }
  };
  return [...without(endToEnd(reply), NOT_FOR_THE_BROWSER).map(translate), ...ISOLATION];
}
