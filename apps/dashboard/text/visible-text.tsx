import { revealHidden } from './hidden-characters.ts';
import classes from './text.module.css';

export function RevealedText({ text, kind }: { text: string; kind: 'prose' | 'code' }) {
  return revealHidden(text, kind).map((piece, index) =>
    piece.hidden ? (
      <span key={index} className="hidden-character">
        {piece.text}
      </span>
    ) : (
      piece.text
    ),
  );
}

/** Shows untrusted text inline. Control and direction-changing characters are shown, not obeyed. */
export function VisibleText({ text, code }: { text: string; code?: boolean }) {
  return (
    <bdi className={code ? classes.code : classes.prose}>
      <RevealedText text={text} kind={code ? 'code' : 'prose'} />
    </bdi>
  );
}
