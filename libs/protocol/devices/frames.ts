// The frames between a device and a gateway. Neither trusts the other. A gateway refuses anything that it does not know.
// A device may be older than its gateway, so it ignores unknown fields and unknown kinds of frame.
import { z } from 'zod';
import { Actor } from '../common/access.ts';
import { Id } from '../common/fields.ts';
import { ImageMediaType } from '../events/content.ts';
import { CallOutcome } from '../events/core.ts';
import { DeviceReport } from './devices.ts';

export const DEVICE_SOCKET_PATH = '/v1/device_ws';

/** The longest time that a device's policy can give its owner to answer a question. */
export const DEVICE_QUESTION_SECONDS = 60;

/** Close codes after which a device does not connect again. */
export const DEVICE_REVOKED = 4401;
export const DEVICE_REPLACED = 4409;

/** A file as a session last read or wrote it. */
export const SeenFile = z.object({
  /** A digest of its name. */
  key: z.string().regex(/^\w{0,64}$/),
  /** A digest of its content. Null once the session has been told that it has changed since. */
  version: z
    .string()
    .regex(/^\w{1,64}$/)
    .nullable(),
  /** Whether the session knows the file from `read`, and not only from writing it. */
  read: z.boolean(),
});
export type SeenFile = z.infer<typeof SeenFile>;

/** What a session knows of the file that a call names. `shared` means that someone else may have written the file. */
export const FileView = z.object({ key: SeenFile.shape.key, seen: SeenFile.optional(), shared: z.boolean() });
export type FileView = z.infer<typeof FileView>;

export const DeviceCall = z.object({
  id: Id,
  tool: z.string().max(100),
  input: z.record(z.string(), z.unknown()),
  caller: z.object({
    session_id: Id,
    agent: z.object({ id: Id, name: z.string() }),
    requested_by: z.array(Actor.extend({ type: z.string() })),
  }),
  timeout_ms: z.int().min(1).max(86_400_000),
  result_chars: z.int().min(500),
  file: FileView.optional(),
});
export type DeviceCall = z.infer<typeof DeviceCall>;

export const DeviceAnswer = z.strictObject({
  outcome: CallOutcome,
  is_error: z.boolean(),
  text: z.string(),
  image: z.strictObject({ media_type: ImageMediaType, data: z.base64() }).optional(),
  file_seen: SeenFile.strict().optional(),
});
export type DeviceAnswer = z.infer<typeof DeviceAnswer>;

const frame = <const Event extends string, Data extends z.ZodType>(event: Event, data: Data) =>
  z.object({ event: z.literal(event), data });

export const FromDevice = z.discriminatedUnion('event', [
  frame('hello', DeviceReport).strict(),
  frame('answer', DeviceAnswer.extend({ id: Id })).strict(),
]);
export type FromDevice = z.infer<typeof FromDevice>;

export const ToDevice = z.discriminatedUnion('event', [
  frame('welcome', z.object({ shared: z.boolean(), silence_seconds: z.int().min(1).max(86_400) })),
  frame('call', DeviceCall),
  frame('cancel', z.object({ id: Id })),
]);
export type ToDevice = z.infer<typeof ToDevice>;

/** Whether a gateway's frame is of a kind that this device does not know. */
export function isUnknownFrame(given: unknown): boolean {
  const event = z.object({ event: z.string() }).safeParse(given).data?.event;
  return event !== undefined && ToDevice.options.every(({ shape }) => shape.event.value !== event);
}
