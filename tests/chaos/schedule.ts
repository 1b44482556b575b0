import { range } from '../fixtures/faults.fixture.ts';
import type { Fault, Faults } from './faults.ts';
import type { Watch } from './watch.ts';

const TURNS_A_ROUND = 125;

/** Ties faults to turns rather than to the clock, so that a seed gives the same ones on a fast machine and a slow one. */
export class Schedule {
  /** The names of the faults so far. */
  readonly struck: string[] = [];
  private readonly faults: Fault[];
  /** The turns from one fault to the next. */
  private readonly interval: number;
  private begun = 0;

  constructor(
    faults: Faults,
    turns: number,
    private readonly watch: Watch,
  ) {
    this.faults = range(1, Math.ceil(turns / TURNS_A_ROUND)).flatMap((round) => faults.round(round));
    this.interval = turns / (this.faults.length + 2);
  }

  /** Holds a turn back only if the users have got a whole interval ahead of the faults. */
  async beginTurn(): Promise<void> {
    await this.watch.until(
      () => this.struck.length === this.faults.length || this.begun < (this.struck.length + 2) * this.interval,
    );
    this.begun++;
    this.watch.progressed();
  }

  /** Resolves when every victim is back. */
  async run(onFault: (line: string) => void): Promise<void> {
    const suffering = new Map<object, Promise<void>>();
    try {
      for (const { name, victim, strike } of this.faults) {
        await this.watch.until(() => this.begun >= (this.struck.length + 1) * this.interval);
        await suffering.get(victim);
        onFault(`turn ${this.begun}: ${name}`);
        suffering.set(victim, this.watch.guard(name, strike()));
        this.struck.push(name);
        this.watch.progressed();
      }
    } finally {
      await Promise.all(suffering.values());
    }
  }
}
