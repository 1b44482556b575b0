/** Prose keeps the joiners and selectors that emoji and some scripts need. */
const IN_PROSE = /((?![\n\t]|\r\n)[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}\u200b\u2060\ufeff\u{e0000}-\u{e007f}])/u;
/** In code, anything that cannot be seen, or that passes for a space, can change the meaning. */
const IN_CODE = /((?![\n\t ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;

/** Past this many hidden characters in one text, the rest are escaped as plain text and get no element of their own. */
const MOST_MARKED = 500;

export interface TextPiece {
  text: string;
  /** For a hidden character, `text` is the character's name, such as U+202E. */
  hidden: boolean;
}

const nameOf = (character: string): string =>
  `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0')}`;

const spelled = (parts: string[]): string =>
  parts.map((part, index) => (index % 2 ? `<${nameOf(part)}>` : part)).join('');

export function revealHidden(text: string, kind: 'prose' | 'code'): TextPiece[] {
  const parts = text.split(kind === 'code' ? IN_CODE : IN_PROSE);
  const rest = parts.splice(2 * MOST_MARKED);
  const pieces = parts.map((part, index) => ({ text: index % 2 ? nameOf(part) : part, hidden: index % 2 === 1 }));
  return [...pieces, { text: spelled(rest), hidden: false }].filter((piece) => piece.text !== '');
}

/** Writes hidden characters as <U+202E>, for places that take only a string, such as a tab's title or a label. */
export const escapeHidden = (text: string): string => spelled(text.split(IN_PROSE));
