import { RequestError } from '@agentclientprotocol/sdk';
import { PaddockError } from '#client';
import { messageOf } from '#protocol';
import { adviceFor } from '../client/run-action.ts';

const INTERNAL = -32603;
const CODES: Partial<Record<number, number>> = { 400: -32602, 401: -32000, 404: -32002, 413: -32602 };

/** Editors show an error's message and little else, so the cause and the remedy go there. */
export function toEditorError(error: unknown): RequestError {
  if (error instanceof RequestError) return error;
  if (!(error instanceof PaddockError)) return new RequestError(INTERNAL, messageOf(error));
  const advice = error.status === 401 ? "\nCheck PADDOCK_API_KEY in the editor's settings." : adviceFor(error);
  const message = error.message.replaceAll('events[0].content', 'prompt') + advice;
  return new RequestError(CODES[error.status ?? 0] ?? INTERNAL, message, { error_code: error.code });
}

export const turnFailure = (outcome: string, message: string | null): RequestError =>
  new RequestError(INTERNAL, message ?? `The turn ended as ${outcome}.`, { outcome });
