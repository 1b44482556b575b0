import { z } from 'zod';
import { Timestamp } from '../common/fields.ts';

const Port = z.int().min(1).max(65_535);

export const ListeningPort = z.object({
  port: Port,
  previewable: z
    .boolean()
    .describe("False if it is bound only to an address other than the sandbox's 127.0.0.1 or ::1."),
});
export type ListeningPort = z.infer<typeof ListeningPort>;

export const CreatePreview = z.strictObject({
  port: Port,
  ttl_seconds: z.int().min(1).max(86_400).default(3600),
});

export const Preview = z.object({
  url: z.string().describe('Whoever has it can use the port, with no other credential.'),
  expires_at: Timestamp,
});
export type Preview = z.infer<typeof Preview>;
