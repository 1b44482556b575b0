import { Inject, Injectable } from '@nestjs/common';
import { imageHooks, type ImageSetup } from '#agent';
import { Egress } from '#egress';
import { networkProblem } from '#policy';
import { parseImage, shorten, storableText, withDeadline } from '#protocol';
import { collect, NO_PULL_PROGRAMS, pullCommand, RunnerUnavailable, type Collected } from '#sandbox';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import type { SessionImage } from '#store';
import type { EffectContext } from '../session/effect-context.ts';
import type { Feature, Prepared } from '../session/feature.ts';
import { loginFor } from './logins.ts';
import { Mirror } from './mirror.ts';
import { PullError, Registry } from './registry.ts';

const MAX_OUTPUT_BYTES = 65_536;
const SOLVED = { imageProblems: undefined };

/** Undefined if the pull has worked. */
function problemOf({ outcome, stderr }: Collected, mirror: Mirror): string | undefined {
  if ('reached' in outcome && outcome.reached) return `Its pull has met a limit. ${outcome.reached}.`;
  if (outcome.kind !== 'exited') return `The pull was stopped (${'cause' in outcome ? outcome.cause : outcome.kind}).`;
  if (outcome.code === 0) return undefined;
  if (outcome.code === NO_PULL_PROGRAMS) return 'Its runner lacks skopeo or umoci. The operator can install them.';
  if (/file too large/i.test(stderr)) return "One of its files is larger than the session's disk limit.";
  if (/no space left on device|disk is full/i.test(stderr)) return "Its runner's disk is full.";
  return mirror.problem ?? shorten(storableText(stderr), 1000);
}

/** Sees to it, before each turn, that the session's runner has the session's image. */
@Injectable()
export class ImagesFeature implements Feature {
  constructor(
    private readonly egress: Egress,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  hooks = () => imageHooks;

  hasAttachments: Feature['hasAttachments'] = (_session, { image }) => image !== null;

  async prepare(context: EffectContext): Promise<Prepared> {
    const { image, tenantId, sessionId } = context;
    const setup: ImageSetup = context.state.setup;
    if (!image && !setup.imageProblems) return {};
    const { PADDOCK_SETUP_SECONDS: seconds } = this.settings;
    const signal = withDeadline(context.signal, seconds * 1000);
    try {
      const digest = image && (await this.provide(image, context, signal));
      if (!image?.digest)
        await context.fenced((tx, log) => tx.placements.keepImage(log, image && { ...image, digest }));
      return { setup: SOLVED, sandbox: digest ? context.sandbox.onImage(digest) : undefined };
    } catch (err) {
      // Each call will say that the runner is out of reach, as in any other session.
      if (err instanceof RunnerUnavailable && image?.digest) return { setup: SOLVED };
      const isExplained = err instanceof PullError || err instanceof RunnerUnavailable;
      if (!isExplained && !signal.aborted) this.logger.error({ err, tenantId, sessionId }, 'An image was not pulled');
      const why = isExplained ? err.message : "The operator can find the cause in the worker's log.";
      const problem = signal.aborted ? `It took more than ${seconds} s (PADDOCK_SETUP_SECONDS).` : why;
      const message = `${image ? `The image ${image.name}` : "The session's system"} could not be made ready. ${problem}`;
      return { setup: { imageProblems: [message] }, isLast: true };
    }
  }

  /** Resolves to the digest. Each new session asks the registry, so that the cache never stands in for a login. */
  private async provide(image: SessionImage, context: EffectContext, signal: AbortSignal): Promise<string> {
    const sandbox = context.sandbox.with({ signal });
    if (image.digest && (await sandbox.holdImage(image.digest, false)).isHeld) return image.digest;
    const registry = await this.registryOf(image.name, context, signal);
    const digest = image.digest ?? (await registry.resolve());
    if (!image.digest && (await sandbox.holdImage(digest, false)).isHeld) return digest;

    const mirror = new Mirror(registry);
    const command = { ...pullCommand(digest), timeoutMs: this.settings.PADDOCK_SETUP_SECONDS * 1000, signal };
    const pulled = await collect(sandbox.puller(mirror.accept), command, MAX_OUTPUT_BYTES).finally(() =>
      mirror.close(),
    );
    const problem = problemOf(pulled, mirror);
    // What a pull has left is cleared away even after an interrupt.
    const held = await sandbox
      .with(signal.aborted ? { signal: undefined } : {})
      .holdImage(digest, problem === undefined);
    if (!held.isHeld) throw new PullError(problem ?? held.problem);
    return digest;
  }

  private async registryOf(name: string, context: EffectContext, signal: AbortSignal): Promise<Registry> {
    const { tenantId, privateHosts, policies, session } = context;
    const reference = parseImage(name);
    if (!reference) throw new PullError('That is not the name of an image.');
    return new Registry(reference, {
      fetch: this.egress.fetchFor(privateHosts, tenantId),
      problemWith: ({ href }) => networkProblem(href, { type: 'unrestricted' }, policies),
      isPrivate: async (url) => {
        const route = await this.egress.route(url, privateHosts, tenantId);
        return route.ok && route.private;
      },
      login: await context.fenced((tx) => loginFor(tx, session.vaultIds, reference)),
      signal,
    });
  }
}
