/** How many comparisons it may take to match one call against a policy. */
export const MATCHING_BUDGET = 6_000_000;

export class OverBudget extends Error {}

/** Bounds work by counting it rather than timing it, so that every worker reaches the same verdict. */
export class Budget {
  #left: number;

  constructor(units: number) {
    this.#left = units;
  }

  spend(units: number): void {
    this.#left -= units;
    if (this.#left < 0) throw new OverBudget();
  }
}
