import { z } from 'zod';
import { Actor } from '../common/access.ts';
import { PageQuery, QueryFlag, Timestamp } from '../common/fields.ts';
import { Decision } from '../policy/decisions.ts';

/** Lower case only, so that a policy's `device:NAME/TOOL` has exactly one spelling. */
export const DeviceName = z
  .string()
  .regex(/^[a-z0-9][a-z0-9._-]{0,62}$/, 'must be 1 to 63 lower-case letters, digits, dots, dashes or underscores');

export const MAX_SUMMARY_RULES = 50;
export const MAX_SUMMARY_CHARS = 300;

export const DeviceReport = z
  .strictObject({
    platform: z.string().max(100).describe('Such as linux or darwin.'),
    folder: z.string().max(4096),
    tools: z.array(z.string().max(100)).max(50),
    policy: z.strictObject({
      default: Decision,
      rules: z
        .array(
          z.strictObject({ name: z.string().max(100), decision: Decision, covers: z.string().max(MAX_SUMMARY_CHARS) }),
        )
        .max(MAX_SUMMARY_RULES),
      more_rules: z.int().min(0).describe('How many rules are not listed.'),
    }),
  })
  .describe('What the device said of itself when it last connected.');
export type DeviceReport = z.infer<typeof DeviceReport>;

export const Device = z.object({
  id: z.string(),
  type: z.literal('device'),
  name: z.string(),
  status: z.enum(['pending', 'online', 'offline', 'revoked']).describe('pending: its token has not been used.'),
  owner: Actor.describe('Who added it. A key that a member made stands for that member.'),
  shared: z.boolean().describe("Whether it serves everyone's sessions, or only its owner's."),
  report: DeviceReport.nullable(),
  token_expires_at: Timestamp.nullable(),
  last_seen_at: Timestamp.nullable(),
  created_at: Timestamp,
});
export type Device = z.infer<typeof Device>;

export const CreateDevice = z.strictObject({ name: DeviceName, shared: z.boolean().default(false) });
export type CreateDevice = z.infer<typeof CreateDevice>;

export const NewDevice = Device.extend({
  token: z.string().describe('For `paddock device connect`. Shown once, and good for one use.'),
});
export type NewDevice = z.infer<typeof NewDevice>;

export const UpdateDevice = z.strictObject({ shared: z.boolean() });

export const DeviceQuery = PageQuery.extend({ include_revoked: QueryFlag.default(false) });
export type DeviceQuery = z.infer<typeof DeviceQuery>;

export const EnrolDevice = z.strictObject({ token: z.string().trim().min(1).max(256) });

export const EnrolledDevice = Device.extend({
  credential: z.string().describe("Opens the device's WebSocket, and nothing else. Shown once."),
});
export type EnrolledDevice = z.infer<typeof EnrolledDevice>;

/** A member owns the devices that their keys added. A key never owns its creator's, since anyone may hold it. */
export const isOwner = (actor: Actor, owner: Actor): boolean => actor.id === owner.id || actor.id === ownerIdOf(owner);

/** The id of the member or key whose removal revokes this owner's devices. */
export const ownerIdOf = ({ id, member_id }: Actor): string => member_id ?? id;
