import { Kbd, Text } from '@mantine/core';
import { useWindowEvent } from '@mantine/hooks';
import { isShortcut } from '../../approvals/approval-card.tsx';

export const cards = (): HTMLElement[] => [...document.querySelectorAll<HTMLElement>('[data-approval]')];

export function focusCard(card: HTMLElement | undefined): void {
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: 'nearest' });
}

/** J and K move the focus among the page's approvals. */
export function CardKeys() {
  useWindowEvent('keydown', (event) => {
    if (!isShortcut(event)) return;
    const step = { j: 1, k: -1 }[event.key.toLowerCase()];
    if (!step) return;
    const all = cards();
    const current = all.findIndex((card) => card.contains(document.activeElement));
    focusCard(all[current < 0 ? 0 : current + step]);
  });
  return (
    <Text size="xs" c="dimmed" ta="center" visibleFrom="sm">
      <Kbd size="xs">J</Kbd> and <Kbd size="xs">K</Kbd> select an approval. The letter on a button then presses it.
    </Text>
  );
}
