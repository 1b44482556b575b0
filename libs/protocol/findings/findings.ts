import { z } from 'zod';
import { Actor } from '../common/access.ts';
import { CreatedQuery, Id, PageQuery, queryList, Timestamp } from '../common/fields.ts';

/** From the most severe to the least. */
export const Severity = z.enum(['critical', 'high', 'medium', 'low', 'info']);
export type Severity = z.infer<typeof Severity>;

export const FindingStatus = z.enum(['open', 'confirmed', 'resolved', 'accepted', 'false_positive']);
export type FindingStatus = z.infer<typeof FindingStatus>;

/** The most tags, and the most pieces of evidence, that a finding has. */
export const MAX_FINDING_ITEMS = 20;

export const FindingClaim = z.object({
  title: z.string(),
  description: z.string(),
  severity: Severity,
  category: z.string().nullable(),
  confidence: z.number().nullable().describe('From 0 to 1.'),
  remediation: z.string().nullable(),
  target: z.string().nullable(),
  tags: z.array(z.string()),
  evidence: z.array(z.string()),
});
export type FindingClaim = z.infer<typeof FindingClaim>;

export const Finding = z.object({
  id: z.string(),
  type: z.literal('finding'),
  ...FindingClaim.shape,
  status: FindingStatus,
  occurrences: z.int().describe('How often it was submitted.'),
  agent_id: z.string().describe('The agent that submitted it first.'),
  session_id: z.string().describe('The session that submitted it first, which may have been deleted since.'),
  note: z.string().nullable(),
  triaged_by: Actor.nullable(),
  triaged_at: Timestamp.nullable(),
  created_at: Timestamp,
  last_seen_at: Timestamp,
});
export type Finding = z.infer<typeof Finding>;

export const FindingReport = z
  .object({
    id: z.string(),
    type: z.literal('finding_report'),
    finding_id: z.string(),
    ...FindingClaim.shape,
    agent_id: z.string(),
    session_id: z.string(),
    tool_use_id: z.string(),
    created_at: Timestamp,
  })
  .describe('One submission, as it was made.');
export type FindingReport = z.infer<typeof FindingReport>;

export const TriageFinding = z.strictObject({
  status: FindingStatus.optional(),
  severity: Severity.optional().describe('Once it has been changed here, repeats no longer raise it.'),
  note: z.string().trim().max(4096).nullish().describe('Null removes it.'),
});
export type TriageFinding = z.infer<typeof TriageFinding>;

const Words = z.string().trim().max(1024);

export const FindingFilter = z.object({
  status: queryList(FindingStatus).optional(),
  severity: queryList(Severity).optional(),
  category: Words.toLowerCase().optional(),
  tag: queryList(Words.toLowerCase()).optional().describe('A finding must have each.'),
  target: Words.optional().describe('The start of a target.'),
  search: Words.optional().describe('Part of a title, description or target, in any case.'),
  agent_id: Id.optional().describe('An agent that submitted it, first or later.'),
  session_id: Id.optional().describe('A session that submitted it, first or later.'),
  ...CreatedQuery.shape,
  sort: z.enum(['newest', 'severity']).default('newest'),
});

export const FindingQuery = PageQuery.extend(FindingFilter.shape);
export type FindingQuery = z.infer<typeof FindingQuery>;
