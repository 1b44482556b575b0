import { setTimeout as sleep } from 'node:timers/promises';
import type { JobFields } from '#agent';
import { tail, type EventDraft, type JobEnd, type JobOutput, type JobStart } from '#protocol';
import { KeptOutput } from './kept-output.ts';
import { TerminalLines } from './lines.ts';
import { ending, type Sink, type Source } from './source.ts';
import { Throttle } from './throttle.ts';

const LAST_LINES = 10;
/** Output is saved at most this often, and less often the more there is to write. */
const SAVE = { everyMs: 500, charsPerMs: 50 };

const FLOODED = ending(
  'flooded',
  'It printed more than an agent can follow, and was stopped. Filter at the source, with grep --line-buffered for instance, down to the lines that you would act on.',
);

export interface JobReport {
  events: EventDraft[];
  output: JobOutput | null;
}

/** Resolves to false if the log does not have the job as running. */
export type Reporter = (report: JobReport) => Promise<boolean>;

/** One job on this worker: it gathers its source's output, and reports that to the session's log in order. */
export class LiveJob implements Sink {
  /** Resolves to null once it has started, or to how it ended instead. */
  readonly starting: Promise<JobEnd | null>;
  readonly kept: KeptOutput;
  private readonly stopping = new AbortController();
  private readonly throttle = new Throttle(performance.now());
  private readonly lines = new TerminalLines((line) => this.throttle.add(line, this.outputAt));
  private readonly running: Promise<void>;
  private end: JobEnd | null = null;
  private outputAt = 0;
  private saved = { length: 0, nextAt: 0 };
  private timer: { at: number; cancel: AbortController } | null = null;
  started = (): void => undefined;

  constructor(
    readonly start: JobStart,
    source: Source,
    options: { timeoutMs: number; maxOutputChars: number; onError: (error: unknown) => void },
  ) {
    this.kept = new KeptOutput(options.maxOutputChars);
    const begun = new Promise<null>((resolve) => (this.started = () => resolve(null)));
    const expired = ending(
      'expired',
      `It reached its time limit of ${options.timeoutMs} ms. Start another if you still need it.`,
    );
    const expiry = setTimeout(() => void this.stop(expired), options.timeoutMs);
    this.running = source(this, this.stopping.signal)
      .catch((error: unknown) => {
        options.onError(error);
        return ending('failed', "The sandbox failed. The operator can find the cause in the worker's log.");
      })
      .then((end) => {
        clearTimeout(expiry);
        this.lines.endLine();
        this.end = end ?? (this.stopping.signal.reason as JobEnd);
        this.timer?.cancel.abort();
      });
    this.starting = Promise.race([begun, this.running.then(() => this.end)]);
  }

  output(text: string): void {
    if (this.start.kind === 'monitor') {
      this.outputAt = performance.now();
      this.lines.add(text);
      if (this.throttle.flooded) void this.stop(FLOODED);
    }
    this.keep(text, 'output');
  }

  sideOutput(text: string): void {
    this.keep(text, 'side');
  }

  private keep(text: string, stream: string): void {
    this.kept.add(text, stream);
    if (this.timer && this.nextReportAt() < this.timer.at - 1) this.timer.cancel.abort();
  }

  /** The first reason given is the one that counts. Resolves when its processes are gone. */
  stop(end: JobEnd): Promise<void> {
    this.stopping.abort(end);
    return this.running;
  }

  /** Reports until the job has ended and that is in the log, or until the log no longer has it. */
  async reportTo(report: Reporter): Promise<void> {
    const { job_id, description } = this.start;
    for (;;) {
      await this.somethingToReport();
      const { end } = this;
      const now = performance.now();
      const batch = end || (this.throttle.dueInMs(now) ?? Infinity) <= 0 ? this.throttle.take(now) : null;
      const output = end || now >= this.saved.nextAt ? this.outputToSave(now) : null;
      const events: EventDraft[] = batch ? [{ type: 'monitor.event', job_id, description, ...batch }] : [];
      if (end) events.push({ type: 'job.ended', job_id, ...end, private: this.lastLines() });
      if (!(await report({ events, output })) || end) return this.stop(ending('lost', 'The log no longer has it.'));
    }
  }

  private outputToSave(now: number): JobOutput | null {
    if (this.kept.length === this.saved.length) return null;
    const output = this.kept.read();
    this.saved = {
      length: this.kept.length,
      nextAt: now + Math.max(SAVE.everyMs, output.output.length / SAVE.charsPerMs),
    };
    return output;
  }

  private nextReportAt(): number {
    const now = performance.now();
    const saveAt = this.kept.length > this.saved.length ? this.saved.nextAt : Infinity;
    const dueInMs = this.throttle.dueInMs(now) ?? Infinity;
    // Output that a batch will soon follow is saved along with it, so that a line costs one transaction.
    return dueInMs < SAVE.everyMs ? now + dueInMs : Math.min(saveAt, now + dueInMs);
  }

  private async somethingToReport(): Promise<void> {
    for (let at = this.nextReportAt(); !this.end && at > performance.now(); at = this.nextReportAt()) {
      this.timer = { at, cancel: new AbortController() };
      await sleep(Math.min(Math.ceil(at - performance.now()), 2 ** 31 - 1), undefined, {
        signal: this.timer.cancel.signal,
      }).catch(() => undefined);
    }
    this.timer = null;
  }

  private lastLines(): JobFields | undefined {
    if (this.start.kind === 'monitor') return undefined;
    const lines: string[] = [];
    new TerminalLines((line) => lines.push(line)).add(`${tail(this.kept.read().output, 4000)}\n`);
    return { lastLines: lines.slice(-LAST_LINES) };
  }
}
