import type { StreamedText } from '#agent';
import { storableText, type Delta } from '#protocol';

const BATCH_MS = 40;
/** However many clients ask for a replay, the bus carries one in this time. */
const REPLAY_MS = 250;

/** Batches live text. The first piece is sent at once, and no piece waits longer than one batch. */
export class Deltas {
  private readonly sent = new Map<string, StreamedText>();
  private waiting: Pick<Delta, 'type' | 'event_id' | 'text'>[] = [];
  private timer: NodeJS.Timeout | undefined;
  private replayTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly after: number,
    private readonly publish: (delta: Delta) => void,
    private readonly onEnd: () => void,
  ) {}

  add(type: Delta['type'], event_id: string, text: string): void {
    const last = this.waiting.at(-1);
    if (last?.event_id === event_id) last.text += text;
    else this.waiting.push({ type, event_id, text });
    if (!this.timer) this.tick();
  }

  private tick(): void {
    this.timer = this.waiting.length > 0 ? setTimeout(() => this.tick(), BATCH_MS) : undefined;
    this.flush(false);
  }

  private flush(final: boolean): void {
    const batch = this.waiting;
    this.waiting = [];
    for (const piece of batch) {
      // A provider may split a character between two pieces. Its first half waits for the second.
      const held = !final && piece === batch.at(-1) && /[\ud800-\udbff]$/.test(piece.text) ? piece.text.slice(-1) : '';
      if (held) this.waiting.push({ ...piece, text: held });
      const text = storableText(piece.text.slice(0, piece.text.length - held.length));
      const { type, event_id: id } = piece;
      const before = this.sent.get(id)?.text ?? '';
      this.sent.set(id, { type, id, text: before + text });
      if (text) this.publish({ ...piece, text, offset: before.length, after: this.after });
    }
  }

  /** Sends a call's output again from its start. The tools bound that text by the size of one result. */
  replay(): void {
    this.replayTimer ??= setTimeout(() => {
      this.replayTimer = undefined;
      for (const { type, id, text } of this.sent.values())
        if (type === 'tool.output') this.publish({ type, event_id: id, text, offset: 0, after: this.after });
    }, REPLAY_MS);
  }

  /** Sends what is left, and returns all that was sent. */
  end(): StreamedText[] {
    clearTimeout(this.timer);
    clearTimeout(this.replayTimer);
    this.flush(true);
    this.onEnd();
    return [...this.sent.values()];
  }
}
