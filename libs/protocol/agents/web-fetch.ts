import { z } from 'zod';
import { refuse } from '../common/fields.ts';

const Domains = z
  .array(
    z
      .string()
      .trim()
      .toLowerCase()
      .max(253)
      .regex(
        /^[a-z0-9_-]+(\.[a-z0-9_-]+)*$/,
        'must be a host such as docs.example.com, with no scheme, port, path or *',
      ),
  )
  .min(1, 'must not be empty; leave it out instead')
  .max(64);

/** An agent's limits on web_fetch. A domain includes its subdomains. */
export const WebFetchLimits = z.object({
  allowed_domains: Domains.optional(),
  blocked_domains: Domains.optional(),
  max_content_tokens: z.int32().min(1).nullish(),
});
export type WebFetchLimits = z.infer<typeof WebFetchLimits>;

export function checkWebFetchLimits(config: WebFetchLimits & { name: string }, context: z.RefinementCtx): void {
  if (config.allowed_domains && config.blocked_domains)
    refuse(context, 'cannot go with allowed_domains', 'blocked_domains');
  if (config.name === 'web_fetch') return;
  for (const field of WebFetchLimits.keyof().options)
    if (config[field]) refuse(context, 'is for web_fetch only', field);
}
