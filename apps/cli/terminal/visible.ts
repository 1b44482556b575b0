const CONTROL_PICTURES = 0x2400;

/**
 * Control characters, direction marks and zero-width characters. A joiner after a non-ASCII character is kept, as part
 * of a word or an emoji.
 */
const UNSEEN = /(?![\n\t]|(?<=[^\p{ASCII}\p{C}])[\u200c\u200d])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** `text` with a visible stand-in for each character that a terminal would obey or hide. Line ends and tabs stay. */
export function visible(text: string): string {
  return text.replace(UNSEEN, (character) => {
    const code = character.codePointAt(0) ?? 0;
    if (code < 0x20) return String.fromCodePoint(CONTROL_PICTURES + code);
    return `<U+${code.toString(16).toUpperCase().padStart(4, '0')}>`;
  });
}

/** Like `visible`, for a name or a table cell, which must stay on one line. */
export const oneLine = (text: string): string => visible(text).replaceAll('\n', '␊').replaceAll('\t', ' ');

/** JSON in which those characters are escaped, which does not change its value. */
export function visibleJson(value: unknown, indent?: number): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value, null, indent).replace(UNSEEN, (character) => character.split('').map(escape).join(''));
}
