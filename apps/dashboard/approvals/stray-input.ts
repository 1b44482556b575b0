// A key or a click that was meant for something else must never answer an approval.
import { useWindowEvent } from '@mantine/hooks';

/** Long enough for a doubled key or click to be over. */
const SETTLE_MS = 600;
/** Longer than the gaps between the keys of a sentence. */
const TYPING_MS = 1500;

/** A pause is an attribute of the page, so that the cards' style can show it. */
function pause(name: string) {
  const attribute = `data-${name}-paused`;
  let timer: number | undefined;
  return {
    isOn: () => document.documentElement.hasAttribute(attribute),
    start(ms: number): void {
      document.documentElement.setAttribute(attribute, '');
      clearTimeout(timer);
      timer = window.setTimeout(() => document.documentElement.removeAttribute(attribute), ms);
    },
  };
}

const [clicks, answers, shortcuts] = [pause('clicks'), pause('answers'), pause('shortcuts')];

/** Call this when a card disappears, since another may slide under the pointer. */
export const pauseClicks = (): void => clicks.start(SETTLE_MS);

/** Call this when the focus moves to a card that the user did not select. */
export const pauseAnswers = (): void => answers.start(SETTLE_MS);

function isOutsideFields({ target, key, ctrlKey, metaKey, altKey }: KeyboardEvent): boolean {
  const inField = target instanceof Element && target.closest('form, input, textarea, [role=dialog], [role=menu]');
  return key.length === 1 && !(inField || ctrlKey || metaKey || altKey);
}

/** Whether a key press is a plain letter meant for the page, and not typing or a key held down. */
export const isShortcut = (event: KeyboardEvent): boolean =>
  isOutsideFields(event) && !event.repeat && !shortcuts.isOn();

export const mayAnswer = (event: KeyboardEvent): boolean => isShortcut(event) && !answers.isOn();

/**
 * Pauses the shortcuts after a letter that none of them handled, since the user probably thinks that they are typing in
 * a field. A shortcut marks a key as handled by preventing its default before the event reaches the window.
 */
export function useTypingGuard(): void {
  useWindowEvent('keydown', (event) => {
    const scrolls = event.key === ' ' && !shortcuts.isOn();
    if (isOutsideFields(event) && !event.defaultPrevented && !scrolls) shortcuts.start(TYPING_MS);
  });
}
