import { Transform } from 'node:stream';

/** A regular expression cannot hold a long secret, so it matches only the first characters of each. */
const START_CHARS = 64;

const escaped = (text: string): string => text.replaceAll(/[\\^$.*+?()[\]{}|]/g, String.raw`\$&`);

/** The bytes of a text, one to a character, which is how Node holds headers. */
export const asBytes = (text: string): string => Buffer.from(text).toString('latin1');

/** Replaces several strings in one pass, so that no replacement is replaced again. To work on bytes, give it `asBytes` strings. */
export class Replacer {
  readonly #pairs: Map<string, string>;
  readonly #pattern: RegExp;
  readonly #longestFirst: string[];

  constructor(pairs: Iterable<readonly [from: string, to: string]>) {
    this.#pairs = new Map(pairs);
    this.#pairs.delete('');
    this.#longestFirst = [...this.#pairs.keys()].toSorted((first, second) => second.length - first.length);
    const starts = new Set(this.#longestFirst.map((sought) => escaped(sought.slice(0, START_CHARS))));
    this.#pattern = new RegExp([...starts].join('|') || '(?!)', 'g');
  }

  get isEmpty(): boolean {
    return this.#pairs.size === 0;
  }

  apply(text: string): string {
    let [result, end] = ['', 0];
    for (const { index, found } of this.#matches(text)) {
      result += text.slice(end, index) + (this.#pairs.get(found) ?? found);
      end = index + found.length;
    }
    return result + text.slice(end);
  }

  /** @param whole If the bytes were cut off, a tail that could be the start of a match is dropped. */
  bytes(bytes: Buffer, whole = true): Buffer {
    const text = bytes.toString('latin1');
    return Buffer.from(this.apply(whole ? text : text.slice(0, this.#settledLength(text))), 'latin1');
  }

  /** The stream holds back only an end that could be the start of a match, so a stream of events is not delayed. */
  stream(): Transform {
    let held = '';
    const bytes = (text: string): Buffer => Buffer.from(this.apply(text), 'latin1');
    return new Transform({
      transform: (chunk: Buffer, _encoding, done) => {
        const text = held + chunk.toString('latin1');
        const settled = this.#settledLength(text);
        held = text.slice(settled);
        done(null, bytes(text.slice(0, settled)));
      },
      flush: (done) => done(null, bytes(held)),
    });
  }

  *#matches(text: string): Generator<{ index: number; found: string }> {
    for (let from = 0; ;) {
      this.#pattern.lastIndex = from;
      const index = this.#pattern.exec(text)?.index;
      if (index === undefined) return;
      const found = this.#longestFirst.find((sought) => text.startsWith(sought, index));
      if (found) yield { index, found };
      from = index + (found?.length ?? 1);
    }
  }

  #settledLength(text: string): number {
    let settled = this.#openFrom(text, 0);
    if (settled === text.length) return settled;
    for (const { index, found } of this.#matches(text)) {
      if (index < settled && settled < index + found.length) settled = this.#openFrom(text, index + found.length);
    }
    return settled;
  }

  /** The first place from which the rest of the text is an unfinished match. */
  #openFrom(text: string, from: number): number {
    let open = text.length;
    for (const sought of this.#longestFirst) {
      const first = sought.charAt(0);
      let at = text.indexOf(first, Math.max(from, text.length - sought.length + 1));
      while (at >= 0 && at < open && !sought.startsWith(text.slice(at))) at = text.indexOf(first, at + 1);
      if (at >= 0 && at < open) open = at;
    }
    return open;
  }
}
