import { Inject, Injectable } from '@nestjs/common';
import { shorten, storableText, type Draft, type RepositoryResource } from '#protocol';
import { collect, Sandboxes } from '#sandbox';
import { SETTINGS, type Settings } from '#settings';
import { Network } from '../network/network.ts';
import type { Prepared, Preparer, Turn } from '../preparation.ts';
import type { Setting } from '../setting.ts';
import { cloneCommand, explainFailure, type CloneError } from './clone.ts';

const MAX_OUTPUT_BYTES = 65_536;

interface Failure {
  type: CloneError;
  explanation: string;
  /** By git or the host, and so kept out of the system prompt. */
  said?: string;
}

function lineOn({ url, mount_path, checkout }: RepositoryResource, failure: Failure | null): string {
  if (failure) return `- ${url} could not be cloned to ${mount_path}. ${failure.explanation}`;
  const at = checkout && (checkout.type === 'branch' ? `the branch ${checkout.name}` : `the commit ${checkout.sha}`);
  return `- ${mount_path}: ${url}${at ? `, cloned at ${at}` : ''}`;
}

function errorOf({ url }: RepositoryResource, { type, explanation, said }: Failure): Draft {
  const message = `${url} could not be cloned. ${explanation}${said ? `\n${shorten(storableText(said), 1000)}` : ''}`;
  return { type: 'session.error', error: { type, message, repository_url: url, retry_status: { type: 'retrying' } } };
}

/** Clones a session's repositories, inside its sandbox and through the proxy. One that failed is tried again at the next turn. */
@Injectable()
export class Repositories implements Preparer {
  constructor(
    private readonly sandboxes: Sandboxes,
    private readonly network: Network,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  async prepare(setting: Setting, turn: Turn): Promise<Prepared> {
    const repositories = setting.session.resources
      .filter((resource) => resource.type === 'github_repository')
      .toSorted((first, second) => first.mount_path.length - second.mount_path.length);
    if (repositories.length === 0) return {};
    const lines = ['Repositories. git reaches them with no set-up, since the proxy adds their tokens:'];
    const drafts: Draft[] = [];
    for (const repository of repositories) {
      const failure = await this.clone(repository, setting, turn);
      lines.push(lineOn(repository, failure));
      if (failure) drafts.push(errorOf(repository, failure));
    }
    return { briefing: lines.join('\n'), drafts };
  }

  private async clone(repository: RepositoryResource, setting: Setting, turn: Turn): Promise<Failure | null> {
    const { PADDOCK_CLONE_SECONDS: seconds } = this.settings;
    const command = { ...cloneCommand(repository), timeoutMs: seconds * 1000, signal: turn.signal };
    const { value, tally } = await this.network.forChore(setting, turn.readOnly, () =>
      collect(this.sandboxes.get(setting), command, MAX_OUTPUT_BYTES),
    );
    const { outcome, stderr: said } = value;
    const other = (explanation: string): Failure => ({ type: 'repository_clone_error', explanation, said });
    if (outcome.kind === 'exited' && outcome.code === 0) return null;
    if ('reached' in outcome && outcome.reached) return other(`${outcome.reached}.`);
    if (outcome.kind === 'exited') {
      const [refusal] = tally.refusals;
      if (!refusal) return { ...explainFailure(outcome.code, said), said };
      if (refusal.cause !== 'unreachable') return other(refusal.reason);
      return { ...other('Its host could not be reached.'), said: refusal.reason };
    }
    const cause = 'cause' in outcome ? outcome.cause : outcome.kind;
    return other(
      cause === 'timeout' ? `It took more than ${seconds} s (PADDOCK_CLONE_SECONDS).` : `It was stopped (${cause}).`,
    );
  }
}
