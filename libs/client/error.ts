import { ERROR_STATUS, ErrorReply, parseJson, type ErrorCode, type ErrorObject } from '#protocol';

/** The server's `error_code`, or one of the client's own. A newer server may send codes that are not listed. */
export type PaddockErrorCode = ErrorCode | 'connection_failed' | 'unexpected_reply' | 'closed' | (string & {});

interface PaddockErrorOptions {
  status?: number | null;
  details?: Record<string, unknown>;
  requestId?: string | null;
  cause?: unknown;
}

/** Every failure of the client, except that an aborted call rejects with its signal's reason. */
export class PaddockError extends Error {
  override readonly name = 'PaddockError';
  /** Null when no server answered. */
  readonly status: number | null;
  readonly details: Record<string, unknown>;
  readonly requestId: string | null;

  constructor(
    readonly code: PaddockErrorCode,
    message: string,
    { status = null, details = {}, requestId = null, ...rest }: PaddockErrorOptions = {},
  ) {
    super(message, rest);
    this.status = status;
    this.details = details;
    this.requestId = requestId;
  }
}

const STATUS_OF: Partial<Record<string, number>> = ERROR_STATUS;

export function errorFrom({ message, details }: ErrorObject, particulars?: PaddockErrorOptions): PaddockError {
  const code = details.error_code;
  return new PaddockError(code, message, { status: STATUS_OF[code], details, ...particulars });
}

export async function errorOfResponse(response: Response): Promise<PaddockError> {
  const { data } = ErrorReply.safeParse(parseJson(await response.text()));
  if (!data) return unexpectedReply(response);
  return errorFrom(data.error, { status: response.status, requestId: data.request_id });
}

export function unexpectedReply({ url, status, headers }: Response): PaddockError {
  const location = headers.get('location');
  const what = location ? `a redirect to ${location}` : (headers.get('content-type') ?? 'no content');
  return new PaddockError(
    'unexpected_reply',
    `${url.split('?', 1).join('')} answered ${status} with ${what}, not with Paddock's JSON. Check the URL, and any proxy in front of it.`,
    { status, requestId: headers.get('request-id') },
  );
}
