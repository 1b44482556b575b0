import { AddressError, textScrubber } from '#egress';
import { head, messageOf, shorten, storableText, type ProbeResponse } from '#protocol';

const BODY_CHARS = 4096;
/** More is read than is kept, so that a secret that crosses the cut is still recognised. */
const READ_CHARS = 32_768;
/** A shorter secret would turn up in innocent text. */
const DISTINCT_LENGTH = 6;
const NEVER_CONNECTED = /^(ECONNREFUSED|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT|ERR_TLS_CERT_ALTNAME_INVALID)$|CERT/;

/** Why a server gave no answer. The message follows "The MCP server X", and is for the tenant. */
export class McpError extends Error {
  constructor(
    message: string,
    readonly facts: {
      /** Set only when the server cannot have acted on the request. */
      unsent?: boolean;
      /** The credential is missing, refused or unreadable. */
      unauthorised?: boolean;
      response?: ProbeResponse;
    } = {},
  ) {
    super(message);
  }
}

export function unreachable(error: unknown): McpError {
  if (error instanceof AddressError)
    return new McpError(`cannot be reached. ${error.message.replace(/\.$/, '')}`, { unsent: true });
  const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
  const unsent = cause instanceof Error && 'code' in cause && NEVER_CONNECTED.test(String(cause.code));
  const what = unsent ? 'cannot be reached' : 'broke off the connection';
  return new McpError(`${what} (${shorten(messageOf(cause), 200)})`, { unsent });
}

/** Removes the secrets that a server has been sent from whatever it answers. */
export class TokenScrubber {
  readonly #secrets = new Set<string>();
  #replacer = textScrubber([]);

  add(secret: string | null): void {
    if (secret === null || secret.trim().length < DISTINCT_LENGTH || this.#secrets.has(secret)) return;
    this.#secrets.add(secret);
    this.#replacer = textScrubber([...this.#secrets].map((value) => ({ value, placeholder: '[secret]' })));
  }

  clean(text: string): string {
    return this.#replacer.apply(text);
  }

  async capture(response: Response): Promise<ProbeResponse> {
    const body = storableText(this.clean(await readText(response, READ_CHARS)));
    return {
      status_code: response.status,
      content_type: this.clean(response.headers.get('content-type') ?? ''),
      body: head(body, BODY_CHARS),
      body_truncated: body.length > BODY_CHARS,
    };
  }
}

/** Reads a body until it has passed `chars`. If the connection breaks, it returns what arrived, which may hold a token. */
export async function readText({ body }: Response, chars: number): Promise<string> {
  let text = '';
  try {
    for await (const piece of body?.pipeThrough(new TextDecoderStream()) ?? []) {
      text += piece;
      if (text.length > chars) break;
    }
  } catch {
    // The status has been read already, and says more than the rest of the body would.
  }
  return text;
}
