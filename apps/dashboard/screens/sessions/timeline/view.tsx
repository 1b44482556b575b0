import { Button } from '@mantine/core';
import { defaultRangeExtractor, useVirtualizer } from '@tanstack/react-virtual';
import { ArrowDown, Hand } from 'lucide-react';
import { useCallback, useDeferredValue, useEffect, useMemo, useRef, useState } from 'react';
import { useHeld } from '../../../approvals/held.ts';
import { useFollowing } from '../../../components/use-following.ts';
import { askingRows, isUndone, rowsOf, type Timeline } from './fold.ts';
import { TimelineRow } from './row.tsx';
import classes from './timeline.module.css';

const ROW_HEIGHT = 56;
/** This many approvals stay mounted when out of sight, so that they keep whatever has been typed into them. */
const KEPT_APPROVALS = 10;

/** A virtualized list of the rows. It follows the end until the reader scrolls up or unfolds a row. */
export function TimelineView({ timeline }: { timeline: Timeline }) {
  const rows = useMemo(() => rowsOf(timeline), [timeline]);
  const asking = askingRows(timeline).slice(0, KEPT_APPROVALS);
  const held = useHeld();
  const rowOf = (callId?: string) => (callId ? rows.findLastIndex(({ id }) => id === callId) : -1);
  const kept = [...asking, ...held.map(({ tool_use_id }) => rowOf(tool_use_id)).filter((index) => index >= 0)];
  const scroller = useRef<HTMLDivElement>(null);
  const [unfolded, setUnfolded] = useState<ReadonlySet<string>>(new Set());
  // This holds for the one render in which a long log's earlier rows arrive. The row that is being read must stay put.
  const hasGrownAtTop = useDeferredValue(rows[0]?.id) !== rows[0]?.id;

  // oxlint-disable-next-line react/incompatible-library -- Nothing that it returns is handed to a memoised component.
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    getItemKey: useCallback((index: number) => rows[index]?.id ?? index, [rows]),
    estimateSize: () => ROW_HEIGHT,
    initialOffset: rows.length * ROW_HEIGHT,
    rangeExtractor: (range) => [...new Set([...defaultRangeExtractor(range), ...kept])].toSorted((a, b) => a - b),
    anchorTo: hasGrownAtTop ? 'end' : 'start',
    overscan: 6,
    paddingStart: 16,
    paddingEnd: 16,
  });
  const height = list.getTotalSize();
  const { following, setFollowing, onScroll } = useFollowing(scroller, height);
  const toggle = useCallback(
    (id: string) => {
      setFollowing(false);
      setUnfolded((ids) => new Set(ids.has(id) ? [...ids].filter((other) => other !== id) : [...ids, id]));
    },
    [setFollowing],
  );
  function show(index: number) {
    setFollowing(false);
    list.scrollToIndex(index, { align: 'start' });
  }

  // Stop following the turn when an approval ends while the user is busy with it, so that its card stays in sight.
  const overtaken = rowOf(held.find((approval) => approval.overtaken)?.tool_use_id);
  useEffect(() => {
    if (overtaken < 0) return;
    setFollowing(false);
    list.scrollToIndex(overtaken);
  }, [overtaken, list, setFollowing]);

  // A rewind is asked for at an earlier turn, and its result is at the end.
  const lastBranch = rows.at(-1)?.kind === 'branch' ? rows.length : null;
  useEffect(() => {
    if (lastBranch !== null) setFollowing(true);
  }, [lastBranch, setFollowing]);

  const [question] = asking;
  const { startIndex = 0, endIndex = Infinity } = list.range ?? {};
  return (
    <div className={classes.frame}>
      <div
        ref={scroller}
        className={classes.scroller}
        role="region"
        aria-label="Timeline"
        tabIndex={0}
        onScroll={onScroll}
      >
        <div className={classes.rows} style={{ height }}>
          {list.getVirtualItems().map(({ key, index, start }) => {
            const item = rows[index];
            const undone = isUndone(timeline, index);
            return (
              item && (
                <div
                  key={key}
                  ref={list.measureElement}
                  data-index={index}
                  data-kind={item.kind}
                  data-undone={(undone && item.kind !== 'branch') || undefined}
                  style={{ top: start }}
                >
                  <TimelineRow item={item} undone={undone} unfolded={unfolded.has(item.id)} onToggle={toggle} />
                </div>
              )
            );
          })}
        </div>
      </div>
      <div className={classes.jumps}>
        {question !== undefined && (question < startIndex || question > endIndex) && (
          <Button
            size="xs"
            radius="xl"
            variant="light"
            color="yellow"
            leftSection={<Hand size={14} />}
            onClick={() => show(question)}
          >
            Show the approval
          </Button>
        )}
        {!following && (
          <Button
            size="xs"
            radius="xl"
            variant="default"
            leftSection={<ArrowDown size={14} />}
            onClick={() => setFollowing(true)}
          >
            Jump to the latest
          </Button>
        )}
      </div>
    </div>
  );
}
