import type { AssistantPart } from '#agent';
import { at } from '#protocol';

/** What Google documents as the signature of a call that Gemini did not make. */
const FOREIGN_CALL = 'skip_thought_signature_validator';

export const PREDATES_GEMINI_3 = /gemini-[12]\b|gemma/;

/** The SDK stores a signature under the name of the service that gave it. */
export const isSigned = ({ opaque }: AssistantPart): boolean =>
  ['google', 'vertex'].some((service) => at(opaque, service, 'thoughtSignature'));

/** Gemini 3 refuses a step whose first call has no signature. */
export function withFirstCallSigned(parts: AssistantPart[]): AssistantPart[] {
  const first = parts.find(({ type }) => type === 'call');
  if (!first || isSigned(first)) return parts;
  return parts.map((part) =>
    part === first ? { ...part, opaque: { google: { thoughtSignature: FOREIGN_CALL } } } : part,
  );
}
