import { z } from 'zod';
import { MAX_FINDING_ITEMS, Severity, storable, type Finding, type FindingClaim } from '#protocol';
import { defineTool, success } from '../base/define.ts';
import { optional, quotable } from '../base/fields.ts';

export type SubmitFinding = (
  claim: FindingClaim,
) => Promise<{ finding: Finding; outcome: 'new' | 'merged' | 'reopened' }>;

const CONFIDENCE_WORDS = new Map<unknown, number>([
  ['low', 0.3],
  ['medium', 0.6],
  ['high', 0.9],
]);

const text = (most: number) => z.string().trim().min(1).max(most);
const line = (most: number) => text(most).overwrite((given) => given.replaceAll(/\s+/g, ' '));
const label = line(64).toLowerCase();

/** Models send one item for a list of one, and an object where text is asked for. */
const listOf = (item: z.ZodType<string>) =>
  z.preprocess(
    (given) => [given].flat().map((each) => (typeof each === 'string' ? each : JSON.stringify(each, null, 2))),
    z.array(item).max(MAX_FINDING_ITEMS),
  );

export const submitFinding = defineTool({
  name: 'submit_finding',
  // A review in read_only mode has findings too.
  effect: 'runs',
  description:
    'Report one problem that you have found, for people to triage: a vulnerability, a bug, a misconfiguration. ' +
    'Reports with the same title and target are merged, so title it plainly, without dates or counts.',
  properties: {
    title: { type: 'string', description: 'One line.' },
    description: { type: 'string', description: 'What is wrong and why it matters, in Markdown.' },
    severity: { type: 'string', enum: Severity.options },
    category: { type: 'string', description: 'Such as security, reliability or cost.' },
    confidence: { type: 'number', description: 'From 0 to 1.' },
    remediation: { type: 'string', description: 'How to fix it, in Markdown.' },
    target: { type: 'string', description: "Where it is: a URL, a host, or a file with its repository's name." },
    tags: { type: 'array', items: { type: 'string' } },
    evidence: {
      type: 'array',
      items: { type: 'string' },
      description: 'Short pieces of code or output that show it, with secrets masked.',
    },
  },
  required: ['title', 'description', 'severity'],
  input: z.object({
    title: line(256),
    description: text(16_000),
    severity: z.string().toLowerCase().pipe(Severity),
    category: optional(label),
    confidence: optional(
      z.preprocess((given) => CONFIDENCE_WORDS.get(given) ?? given, quotable(z.number().min(0).max(1))),
    ),
    remediation: optional(text(16_000)),
    target: optional(text(1024)),
    tags: optional(quotable(listOf(label))),
    evidence: optional(listOf(z.string().min(1).max(4000))),
  }),

  async run(
    { category = null, confidence = null, remediation = null, target = null, tags, evidence, ...rest },
    context,
  ) {
    const lists = { tags: [...new Set(tags)], evidence: [...new Set(evidence)] };
    const { finding, outcome } = await context.submitFinding(
      storable({ ...rest, category, confidence, remediation, target, ...lists }),
    );
    if (outcome === 'new') return success(`Recorded as ${finding.id}.`);
    const standing =
      outcome === 'reopened' ? 'It had been resolved, and is open again' : `Its status is ${finding.status}`;
    return success(`Merged into ${finding.id}, now reported ${finding.occurrences} times. ${standing}.`);
  },
});
