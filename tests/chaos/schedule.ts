import { range } from '../fixtures/faults.fixture.ts';
import type { Fault, Faults } from './faults.ts';
import type { RunGuard } from './guard.ts';

/** Ties faults to turns rather than to the clock, so that a seed gives the same ones on a fast machine and a slow one. */
export class Schedule {
  /** The names of the faults so far. */
  readonly injected: string[] = [];
  private readonly faults: Fault[];
  /** The number of turns from one fault to the next. */
  private readonly interval: number;
  private begun = 0;

  constructor(
    faults: Faults,
    turns: number,
    rounds: number,
    private readonly guard: RunGuard,
  ) {
    this.faults = range(1, rounds).flatMap((round) => faults.round(round));
    this.interval = turns / (this.faults.length + 2);
  }

  /** Holds a turn back only if the users have got a whole interval ahead of the faults. */
  async beginTurn(): Promise<void> {
    await this.guard.until(
      () => this.injected.length === this.faults.length || this.begun < (this.injected.length + 2) * this.interval,
    );
    this.begun++;
    this.guard.progressed();
  }

  /** Resolves when every target is back. */
  async run(onFault: (line: string) => void): Promise<void> {
    const underWay = new Map<object, Promise<void>>();
    try {
      for (const { name, target, inject } of this.faults) {
        await this.guard.until(() => this.begun >= (this.injected.length + 1) * this.interval);
        await underWay.get(target);
        onFault(`turn ${this.begun}: ${name}`);
        underWay.set(target, this.guard.supervise(name, inject()));
        this.injected.push(name);
        this.guard.progressed();
      }
    } finally {
      await Promise.all(underWay.values());
    }
  }
}
