import type { ServerResponse } from 'node:http';

/** Why a preview's request got no answer from the app. It is shown as a page. */
export class PreviewError extends Error {
  constructor(
    readonly status: number,
    readonly title: string,
    advice: string,
  ) {
    super(advice);
  }
}

export const linkEnded = (): PreviewError =>
  new PreviewError(
    404,
    'This preview link has expired, or was never valid',
    "A link also ends with its session, and with the key or the sign-in that made it. Open a new one from the session's page.",
  );

export const notListening = (port: number): PreviewError =>
  new PreviewError(
    502,
    `Nothing is listening on port ${port}`,
    "Ask the agent to start its server as a background job, on the sandbox's localhost or 0.0.0.0. Then reload this page.",
  );

export const noAnswer = (port: number): PreviewError =>
  new PreviewError(
    502,
    `The server on port ${port} did not answer`,
    'It closed the connection, or does not speak plain HTTP. Its output may say why.',
  );

export const upgradeWithBody = (): PreviewError =>
  new PreviewError(400, 'A request with a body cannot ask for an upgrade', 'Send it as plain HTTP/1.1.');

export const unavailable = (why: string): PreviewError =>
  new PreviewError(503, 'This preview is not available now', `${why} Reload this page in a moment.`);

const escaped = (text: string): string => text.replaceAll(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

export function sendPage(response: ServerResponse, { status, title, message }: PreviewError): void {
  if (response.writableEnded) return;
  if (response.headersSent) return void response.destroy();
  const page = `<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<title>${escaped(title)}</title>
<style>:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif } main { max-width: 36em; margin: 20vh auto; padding: 0 1em } h1 { font-size: 1.4em }</style>
<main><h1>${escaped(title)}</h1><p>${escaped(message)}</p><p><small>Paddock preview</small></p></main>
</html>
`;
  response
    .writeHead(status, {
      'content-type': 'text/html; charset=utf-8',
      'content-length': Buffer.byteLength(page),
      'cache-control': 'no-store',
      'content-security-policy': "default-src 'none'; style-src 'unsafe-inline'",
    })
    .end(page);
}
