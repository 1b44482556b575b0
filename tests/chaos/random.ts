import { createHash } from 'node:crypto';

/** Random numbers derived from a seed and a name, so that one user's choices do not depend on when another makes theirs. */
export class SeededRandom {
  private draws = 0;

  constructor(
    private readonly seed: number,
    private readonly name: string,
  ) {}

  /** Both ends included. */
  between(least: number, most: number): number {
    const draw = createHash('sha256')
      .update(`${this.seed} ${this.name} ${this.draws++}`)
      .digest()
      .readUInt32BE();
    return least + (draw % (most - least + 1));
  }

  oneIn(count: number): boolean {
    return this.between(1, count) === 1;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.between(0, items.length - 1)] as Item;
  }

  shuffle<Item>(items: readonly Item[]): Item[] {
    const rest = [...items];
    return items.flatMap(() => rest.splice(this.between(0, rest.length - 1), 1));
  }
}
