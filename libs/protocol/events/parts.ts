// What the schemas of core events and of extension events are both made from.
import { z } from 'zod';
import { Timestamp } from '../common/fields.ts';
import { Decision, PolicyVersions } from '../policy/decisions.ts';

const LogPosition = z.object({
  seq: z.int(),
  turn_id: z.string().nullable(),
  inherited: z.literal(true).optional().describe('It happened in the session that this one was forked from.'),
  cross_posted: z.literal(true).optional().describe("It is a copy of an event of one of this session's threads."),
});

export function event<const Type extends string, Shape extends z.ZodRawShape, Extra extends z.ZodRawShape = {}>(
  type: Type,
  shape: Shape,
  extra?: Extra,
) {
  const paddock = z.object({ ...LogPosition.shape, ...(extra as Extra) });
  return z.object({ id: z.string(), type: z.literal(type), processed_at: Timestamp, ...shape, paddock });
}

export const typed = <const Type extends string>(type: Type) => z.object({ type: z.literal(type) });

const Evaluation = z.discriminatedUnion('type', [
  typed('always_allow'),
  typed('always_ask'),
  typed('auto').extend({
    evaluated_permission: z.discriminatedUnion('type', [
      typed('allow'),
      typed('ask').extend({ reason_code: z.string() }),
      typed('deny').extend({ reason_code: z.string() }),
    ]),
  }),
]);
export type Evaluation = z.infer<typeof Evaluation>;

export const DecisionRecord = PolicyVersions.extend({
  rule: z.string().nullable(),
  grant_id: z.string().optional(),
  unasked: z.literal(true).optional().describe('A harness did this without asking, so no rule had a say.'),
});
export type DecisionRecord = z.infer<typeof DecisionRecord>;

export const EvaluationRef = { outcome_id: z.string(), iteration: z.int().describe('Counted from 0.') };

export const crossPosted = {
  session_thread_id: z.string().optional().describe('Set if it belongs to another thread.'),
};

export const call = {
  name: z.string(),
  input: z.record(z.string(), z.unknown()),
  evaluated_permission: Decision,
  evaluation: Evaluation.optional(),
  ...crossPosted,
};
