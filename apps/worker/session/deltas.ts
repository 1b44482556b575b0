import { storableText, type Delta } from '#protocol';

const BATCH_MS = 40;

/** Batches live text. The first piece is sent at once, and no piece waits longer than one batch. */
export class Deltas {
  private readonly offsets = new Map<string, number>();
  private waiting: Pick<Delta, 'type' | 'event_id' | 'text'>[] = [];
  private timer: NodeJS.Timeout | undefined;
  chars = 0;

  constructor(
    private readonly after: number,
    private readonly publish: (delta: Delta) => void,
  ) {}

  add(type: Delta['type'], event_id: string, text: string): void {
    this.chars += text.length;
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
      const offset = this.offsets.get(piece.event_id) ?? 0;
      this.offsets.set(piece.event_id, offset + text.length);
      if (text) this.publish({ ...piece, text, offset, after: this.after });
    }
  }

  end(): void {
    clearTimeout(this.timer);
    this.flush(true);
  }
}
