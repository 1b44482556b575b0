import { Button, Stack } from '@mantine/core';
import { useCallback, useLayoutEffect, useRef, useState } from 'react';
import type { Approval } from '#protocol';
import { ApprovalCard } from '../../approvals/approval-card.tsx';
import { CardKeys, cards, focusCard } from './card-keys.tsx';

const AT_ONCE = 25;
const SETTLE_MS = 600;

/**
 * When a card goes, the next slides into its place, and must not get the click or the key that was meant for the first.
 * So clicks pause for a moment, and the focus moves on only after this person's own answer.
 */
export function Queue({ approvals }: { approvals: Approval[] }) {
  const [limit, setLimit] = useState(AT_ONCE);
  const list = useRef<HTMLDivElement>(null);
  const before = useRef(approvals);
  const answered = useRef<string>(null);
  const settle = useRef<number>(undefined);
  const onAnswer = useCallback((id: string) => void (answered.current = id), []);

  useLayoutEffect(() => {
    const previous = before.current;
    before.current = approvals;
    const left = new Set(approvals.map(({ id }) => id));
    if (previous.every(({ id }) => left.has(id))) return;

    list.current?.style.setProperty('pointer-events', 'none');
    clearTimeout(settle.current);
    settle.current = window.setTimeout(() => list.current?.style.removeProperty('pointer-events'), SETTLE_MS);

    const own = previous.findIndex(({ id }) => id === answered.current && !left.has(id));
    if (own >= 0 && document.activeElement === document.body) focusCard(cards()[own] ?? cards().at(-1));
  }, [approvals]);

  if (approvals.length === 0) return null;
  return (
    <Stack ref={list}>
      {approvals.slice(0, limit).map((approval) => (
        <ApprovalCard key={approval.id} approval={approval} onAnswer={onAnswer} />
      ))}
      {approvals.length > limit && (
        <Button variant="default" onClick={() => setLimit(limit + AT_ONCE)}>
          Show more of the other {approvals.length - limit}
        </Button>
      )}
      <CardKeys />
    </Stack>
  );
}
