import { Button, Stack } from '@mantine/core';
import { useCallback, useLayoutEffect, useMemo, useRef, useState } from 'react';
import type { Approval } from '#protocol';
import { ApprovalCard } from '../../approvals/approval-card.tsx';
import { useHeld } from '../../approvals/held.ts';
import { pauseAnswers } from '../../approvals/stray-input.ts';
import { useApproval } from '../../approvals/use-approval.ts';
import { oldestFirst } from '../../data/pending.ts';
import { CardKeys, cards, focusCard } from './card-keys.tsx';

const AT_ONCE = 25;

function Card({ known, onAnswer }: { known: Approval; onAnswer: (id: string) => void }) {
  return <ApprovalCard approval={useApproval(known.id).data ?? known} onAnswer={onAnswer} />;
}

/** Moves the focus to the next card only after the user's own answer, and pauses so that the same key cannot answer that too. */
export function Queue({ approvals: pending }: { approvals: Approval[] }) {
  const held = useHeld();
  const approvals = useMemo(
    () => oldestFirst([...pending, ...held.filter(({ id }) => !pending.some((other) => other.id === id))]),
    [pending, held],
  );
  const [limit, setLimit] = useState(AT_ONCE);
  const before = useRef(approvals);
  const answered = useRef<string>(null);
  const onAnswer = useCallback((id: string) => void (answered.current = id), []);

  useLayoutEffect(() => {
    const previous = before.current;
    before.current = approvals;
    const left = new Set(approvals.map(({ id }) => id));
    const own = previous.findIndex(({ id }) => id === answered.current && !left.has(id));
    if (own < 0 || document.activeElement !== document.body) return;
    pauseAnswers();
    focusCard(cards()[own] ?? cards().at(-1));
  }, [approvals]);

  if (approvals.length === 0) return null;
  return (
    <Stack>
      {approvals.slice(0, limit).map((approval) => (
        <Card key={approval.id} known={approval} onAnswer={onAnswer} />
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
