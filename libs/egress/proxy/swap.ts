import { Transform } from 'node:stream';

const escaped = (text: string): string => text.replaceAll(/[\\^$.*+?()[\]{}|]/g, String.raw`\$&`);

/** The bytes of a text, one to a character, which is how Node holds headers. */
export const asBytes = (text: string): string => Buffer.from(text).toString('latin1');

/** Replaces several strings in one pass, so that nothing it puts in is replaced again. All are `asBytes`. */
export class Swap {
  readonly #pairs: Map<string, string>;
  readonly #pattern: RegExp;
  readonly #longestFirst: string[];

  constructor(pairs: Iterable<readonly [from: string, to: string]>) {
    this.#pairs = new Map(pairs);
    this.#pairs.delete('');
    this.#longestFirst = [...this.#pairs.keys()].toSorted((first, second) => second.length - first.length);
    this.#pattern = new RegExp(this.#longestFirst.map(escaped).join('|') || '(?!)', 'g');
  }

  get isEmpty(): boolean {
    return this.#pairs.size === 0;
  }

  apply(text: string): string {
    return text.replace(this.#pattern, (found) => this.#pairs.get(found) ?? found);
  }

  /** It holds back only an end that could be the start of a match, so a stream of events is not delayed. */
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

  #settledLength(text: string): number {
    let settled = this.#openFrom(text, 0);
    if (settled === text.length) return settled;
    for (const { index, 0: found } of text.matchAll(this.#pattern)) {
      if (index < settled && settled < index + found.length) settled = this.#openFrom(text, index + found.length);
    }
    return settled;
  }

  /** The first place from which the rest of the text is an unfinished match. */
  #openFrom(text: string, from: number): number {
    const longest = this.#longestFirst[0]?.length ?? 0;
    for (let at = Math.max(from, text.length - longest + 1); at < text.length; at++) {
      const rest = text.slice(at);
      if (this.#longestFirst.some((sought) => sought.length > rest.length && sought.startsWith(rest))) return at;
    }
    return text.length;
  }
}
