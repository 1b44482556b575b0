import { z } from 'zod';
import { MAX_FINDING_ITEMS, Severity, storable, type Finding, type FindingClaim } from '#protocol';
import { defineTool, success } from '../base/define.ts';
import { optional, quotable } from '../base/fields.ts';
import type { ToolContext } from '../base/tool.ts';

export type SubmitFinding = (
  claim: FindingClaim,
) => Promise<{ finding: Finding; outcome: 'new' | 'merged' | 'reopened' }>;

export type FindingContext = ToolContext & { submitFinding: SubmitFinding };

const CONFIDENCE_WORDS = new Map<unknown, number>([
  ['low', 0.3],
  ['medium', 0.6],
  ['high', 0.9],
]);

const text = (max: number) => z.string().trim().min(1).max(max);
const line = (max: number) => text(max).overwrite((given) => given.replaceAll(/\s+/g, ' '));
const label = line(64).toLowerCase();

/** Models send one item for a list of one, and an object where text is asked for. */
const listOf = (item: z.ZodType<string>) =>
  z.preprocess(
    (given) => [given].flat().map((each) => (typeof each === 'string' ? each : JSON.stringify(each, null, 2))),
    z.array(item).max(MAX_FINDING_ITEMS),
  );

export const submitFinding = defineTool({
  name: 'submit_finding',
  // It is not `writes`, because a review in read_only mode has findings to report too.
  effect: 'runs',
  description:
    'Report one problem that you have found, for people to triage: a vulnerability, a bug, a misconfiguration. ' +
    'Reports with the same title and target are merged, so title it plainly, without dates or counts.',
  input: z.object({
    title: line(256).describe('One line.'),
    description: text(16_000).describe('What is wrong and why it matters, in Markdown.'),
    severity: z.string().toLowerCase().pipe(Severity),
    category: optional(label).describe('Such as security, reliability or cost.'),
    confidence: optional(
      z.preprocess((given) => CONFIDENCE_WORDS.get(given) ?? given, quotable(z.number().min(0).max(1))),
    ).describe('From 0 to 1.'),
    remediation: optional(text(16_000)).describe('How to fix it, in Markdown.'),
    target: optional(text(1024)).describe("Where it is: a URL, a host, or a file with its repository's name."),
    tags: optional(quotable(listOf(label))),
    evidence: optional(listOf(z.string().min(1).max(4000))).describe(
      'Short pieces of code or output that show it, with secrets masked.',
    ),
  }),

  async run(
    { category = null, confidence = null, remediation = null, target = null, tags, evidence, ...rest },
    context: FindingContext,
  ) {
    const lists = { tags: [...new Set(tags)], evidence: [...new Set(evidence)] };
    const { finding, outcome } = await context.submitFinding(
      storable({ ...rest, category, confidence, remediation, target, ...lists }),
    );
    if (outcome === 'new') return success(`Recorded as ${finding.id}.`);
    const status =
      outcome === 'reopened' ? 'It had been resolved, and is open again' : `Its status is ${finding.status}`;
    return success(`Merged into ${finding.id}, now reported ${finding.occurrences} times. ${status}.`);
  },
});
