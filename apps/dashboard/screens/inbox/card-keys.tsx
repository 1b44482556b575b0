import { Kbd, Text } from '@mantine/core';
import { useEffect } from 'react';
import { isShortcut } from '../../approvals/stray-input.ts';

export const cards = (): HTMLElement[] => [...document.querySelectorAll<HTMLElement>('[data-approval]')];

export function focusCard(card: HTMLElement | undefined): void {
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: 'nearest' });
}

function moveFocus(event: KeyboardEvent): void {
  const step = { j: 1, k: -1 }[event.key.toLowerCase()];
  if (!step || !isShortcut(event)) return;
  const all = cards();
  const current = all.findIndex((card) => card.contains(document.activeElement));
  // The user may not have noticed that the approval has ended, and may be typing a reason.
  if (all[current]?.dataset['overtaken']) return;
  event.preventDefault();
  focusCard(all[current < 0 ? 0 : current + step]);
}

/** J and K move the focus among the page's approvals. */
export function CardKeys() {
  useEffect(() => {
    document.addEventListener('keydown', moveFocus);
    return () => document.removeEventListener('keydown', moveFocus);
  }, []);
  return (
    <Text size="xs" c="dimmed" ta="center" visibleFrom="sm">
      <Kbd size="xs">J</Kbd> and <Kbd size="xs">K</Kbd> select an approval. The letter on a button then presses it.
    </Text>
  );
}
