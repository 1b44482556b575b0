import { Circle, CircleCheck, CircleDot, ListChecks } from 'lucide-react';
import { VisibleText } from '../../../text/visible-text.tsx';
import type { PlanItem } from './items.ts';
import classes from './timeline.module.css';

const MARKS = {
  pending: <Circle size={13} role="img" aria-label="To do" />,
  in_progress: <CircleDot size={13} color="var(--ink-blue)" role="img" aria-label="Under way" />,
  completed: <CircleCheck size={13} color="var(--ink-green)" role="img" aria-label="Done" />,
};

export function PlanRow({ item: { entries } }: { item: PlanItem }) {
  const done = entries.filter(({ status }) => status === 'completed').length;
  return (
    <div className={classes.box}>
      <div className={classes.summary}>
        <ListChecks size={15} color="var(--ink-blue)" />
        <strong>Plan</strong>
        <span className={classes.aside}>
          {done} of {entries.length} done
        </span>
      </div>
      <ol className={classes.facts}>
        {entries.map(({ text, status }, index) => (
          <li key={index}>
            {MARKS[status]}
            <VisibleText text={text} />
          </li>
        ))}
      </ol>
    </div>
  );
}
