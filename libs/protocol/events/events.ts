import { z } from 'zod';
import { CoreEvent } from './core.ts';
import { ExtensionEvent } from './extensions.ts';

export const SessionEvent = z.discriminatedUnion('type', [...CoreEvent.options, ...ExtensionEvent.options]);
export type SessionEvent = z.infer<typeof SessionEvent>;
export type EventType = SessionEvent['type'];
export type EventOf<Type extends EventType> = Extract<SessionEvent, { type: Type }>;

export const EXTENSION_TYPES: readonly string[] = ExtensionEvent.options.map((option) => option.shape.type.value);
