import { UnstyledButton } from '@mantine/core';
import { tail, type ContentBlock } from '#protocol';
import { formatCount } from '../../../text/format.ts';
import { VisibleText } from '../../../text/visible-text.tsx';
import classes from './timeline.module.css';

const FOLDED_LINES = 8;
const FOLDED_CHARACTERS = 1000;
const IMAGE_TYPE = /^image\/(png|jpeg|gif|webp)$/;

/** The list holds this state for its rows, because a row is unmounted when it scrolls out of sight. */
export interface FoldProps {
  unfolded: boolean;
  onToggle: () => void;
}

/** What a program printed. Folded, it shows the end, below a button that says how much came before. */
export function Output({ text, unfolded, onToggle }: { text: string } & FoldProps) {
  const whole = text.trimEnd();
  const shown = unfolded ? whole : tail(whole, FOLDED_CHARACTERS).split('\n').slice(-FOLDED_LINES).join('\n');
  if (!whole) return null;
  return (
    <div className={classes.output}>
      {shown.length < whole.length && (
        <UnstyledButton className={classes.earlier} onClick={onToggle}>
          Show {formatCount(whole.length - shown.length, 'earlier character')}
        </UnstyledButton>
      )}
      <pre>
        <VisibleText text={shown} />
      </pre>
    </div>
  );
}

/** Shows only bitmaps whose bytes are in the event, so nothing is fetched and nothing runs. */
export function Images({ content }: { content: ContentBlock[] }) {
  return content.map(
    (block, index) =>
      block.type === 'image' &&
      block.source.type === 'base64' &&
      IMAGE_TYPE.test(block.source.media_type) && (
        <img
          key={index}
          className={classes.image}
          alt="Attached image"
          src={`data:${block.source.media_type};base64,${block.source.data}`}
        />
      ),
  );
}
