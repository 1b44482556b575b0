import type { MonitorLines } from '#protocol';

/** Lines that come within this time of the first travel together. */
const BATCH_MS = 200;
const LINES = { burst: 1000, perSecond: 20 };
const EVENTS = { burst: 30, perSecond: 1 };
/** The limits of one event. The latest lines are always included. */
const BATCH = { lines: 200, chars: 32_000, latest: 10 };
/** How long, or how far, a monitor may stay over its rate limit before it counts as a flood. */
const FLOOD = { ms: 10_000, lines: 500_000 };

class TokenBucket {
  private left: number;

  constructor(
    private readonly rate: { burst: number; perSecond: number },
    private at: number,
  ) {
    this.left = rate.burst;
  }

  /** 0 if one is available now. */
  waitMs(now: number): number {
    this.left = Math.min(this.rate.burst, this.left + ((now - this.at) * this.rate.perSecond) / 1000);
    this.at = now;
    return Math.max(0, ((1 - this.left) * 1000) / this.rate.perSecond);
  }

  take(now: number): boolean {
    if (this.waitMs(now) > 0) return false;
    this.left--;
    return true;
  }
}

/** Gathers a monitor's lines into events, in bounded memory and at a bounded rate. Times are the caller's, in milliseconds. */
export class Throttle {
  private readonly lineBucket: TokenBucket;
  private readonly eventBucket: TokenBucket;
  private first: string[] = [];
  private latest: string[] = [];
  private chars = 0;
  private dropped = 0;
  private openedAt: number | null = null;
  private excess: { since: number; last: number; lines: number } | null = null;

  constructor(now: number) {
    this.lineBucket = new TokenBucket(LINES, now);
    this.eventBucket = new TokenBucket(EVENTS, now);
  }

  /** @param late The line was written while nobody was reading, so its arrival says nothing about the monitor's rate. */
  add(line: string, now: number, late = false): void {
    this.openedAt ??= now;
    const allowed = late || this.lineBucket.take(now);
    if (!allowed) {
      // A whole second within the rate limit starts the count again.
      if (!this.excess || now - this.excess.last > 1000) this.excess = { since: now, last: now, lines: 0 };
      this.excess.last = now;
      this.excess.lines++;
    }
    const fits =
      this.latest.length === 0 &&
      this.first.length < BATCH.lines - BATCH.latest &&
      this.chars + line.length <= BATCH.chars;
    if (line === (this.latest.at(-1) ?? this.first.at(-1))) {
      this.dropped++;
    } else if (allowed && fits) {
      this.first.push(line);
      this.chars += line.length;
    } else if (this.latest.push(line) > BATCH.latest) {
      this.latest.shift();
      this.dropped++;
    }
  }

  /** Whether one more line might have to be dropped. */
  get isFull(): boolean {
    return this.latest.length >= BATCH.latest;
  }

  get flooded(): boolean {
    return (
      this.excess !== null && (this.excess.last - this.excess.since >= FLOOD.ms || this.excess.lines >= FLOOD.lines)
    );
  }

  /** How long until the gathered lines should leave, or null if there are none. */
  dueInMs(now: number): number | null {
    return this.openedAt === null ? null : Math.max(this.openedAt + BATCH_MS - now, this.eventBucket.waitMs(now));
  }

  take(now: number): MonitorLines | null {
    if (this.openedAt === null) return null;
    const batch = { lines: [...this.first, ...this.latest], dropped: this.dropped };
    this.eventBucket.take(now);
    this.first = [];
    this.latest = [];
    this.chars = this.dropped = 0;
    this.openedAt = null;
    return batch;
  }
}
