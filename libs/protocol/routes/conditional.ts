import { z } from 'zod';

const Expected = z
  .record(z.string(), z.unknown())
  .describe('Fields as you read them, by name or dotted path. If any has changed, the update fails with a 409.');

/** The body of an update that can be made conditional. Its handler must call `checkExpected`. */
export const conditional = <Shape extends z.ZodRawShape>(body: z.ZodObject<Shape, z.core.$strict>) =>
  body.extend({ expected: Expected.optional() });
