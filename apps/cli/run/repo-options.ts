import type { Command } from 'commander';

export interface RepoOption {
  address: string;
  trusted?: false;
  /** The name of the variable that holds its token. */
  tokenEnv?: string;
}

/** These options fill one ordered list: a token belongs to the repository before it, and must reach no other host. */
export function addRepoOptions(command: Command): void {
  const repos: RepoOption[] = [];
  command
    .option('--repo <url[#ref]>', 'clone this repository, at a branch, tag or commit (repeatable)')
    .option('--untrusted-repo <url[#ref]>', 'the same, but ignore its AGENTS.md, CLAUDE.md and skills')
    .option('--token-env <variable>', 'the variable that holds the token of the repository before it')
    .setOptionValue('repos', repos)
    .on('option:repo', (address: string) => repos.push({ address }))
    .on('option:untrusted-repo', (address: string) => repos.push({ address, trusted: false }))
    .on('option:token-env', (variable: string) => {
      const repo = repos.at(-1);
      if (repo && repo.tokenEnv === undefined) repo.tokenEnv = variable;
      else command.error('error: put each --token-env after the --repo that it is for.');
    });
}
