import { FETCH_PROXY_PRELOAD } from './fetch-proxy-preload.ts';
import { CA_BUNDLE, HOME, NODE_PRELOAD, PROXY_CA } from '../base/sandbox.ts';

const lines = (...texts: string[]): string => texts.map((text) => `${text}\n`).join('');

/** The generated files of a sandbox's /etc, by path. */
export function etcFiles(systemCaPem: string, proxyCaPem: string): Record<string, string> {
  return {
    '/etc/passwd': lines(`agent:x:1000:1000:Agent:${HOME}:/bin/bash`, 'nobody:x:65534:65534:Nobody:/:/bin/false'),
    '/etc/group': lines('agent:x:1000:', 'nogroup:x:65534:'),
    '/etc/hosts': lines('127.0.0.1 localhost sandbox', '::1 localhost'),
    '/etc/nsswitch.conf': lines('hosts: files'),
    '/etc/gitconfig': lines(
      '[user]',
      'name = Paddock agent',
      'email = agent@paddock.invalid',
      '[init]',
      'defaultBranch = main',
    ),
    [NODE_PRELOAD]: FETCH_PROXY_PRELOAD,
    [PROXY_CA]: proxyCaPem,
    [CA_BUNDLE]: lines(proxyCaPem, systemCaPem),
  };
}
