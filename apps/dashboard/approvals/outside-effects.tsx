// What a command would do beyond its sandbox.
import { Text } from '@mantine/core';
import { GitBranch, Globe } from 'lucide-react';
import type { GitPush } from '#protocol';
import { Hint } from '../components/controls.tsx';
import { formatCount } from '../text/format.ts';
import { VisibleText } from '../text/visible-text.tsx';
import classes from './approval.module.css';

export function OpenedHosts({ hosts, justification }: { hosts: string[]; justification: string }) {
  return (
    <div className={classes.effect}>
      <Globe size={15} />
      <div>
        Opens <VisibleText code text={hosts.join(', ')} /> while this command runs
        <Hint>
          The agent says: <VisibleText text={justification} />
        </Hint>
      </div>
    </div>
  );
}

export function PushedCommits({ remote, branch, commits, more_commits, note }: GitPush) {
  const count = commits.length + more_commits;
  return (
    <div className={classes.effect}>
      <GitBranch size={15} />
      <div>
        Pushes {count > 0 && `${formatCount(count, 'commit')} `}to <VisibleText code text={branch} /> of{' '}
        <VisibleText code text={remote} />
        <ul aria-label="Commits">
          {commits.map(({ id, subject }) => (
            <li key={id}>
              <VisibleText code text={id.slice(0, 8)} />
              <VisibleText text={subject} />
            </li>
          ))}
          {more_commits > 0 && <li>and {formatCount(more_commits, 'earlier commit')}</li>}
        </ul>
        {note && (
          <Text size="sm" c="yellow">
            <VisibleText text={note} />
          </Text>
        )}
      </div>
    </div>
  );
}
