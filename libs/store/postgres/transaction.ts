import type pg from 'pg';
import type { Loan, Orm, OrmLender } from './orm.ts';

type Effect = () => void | Promise<void>;

const statementNames = new Map<string, string>();

function prepared(text: string, values: unknown[]): pg.QueryConfig {
  const name = statementNames.get(text) ?? `paddock_${statementNames.size}`;
  statementNames.set(text, name);
  return { name, text, values };
}

/**
 * One transaction on one connection, for SQL and Prisma alike. Statements are pipelined: they run in the order in which
 * they were issued, and none waits for the answer to the one before.
 */
export class Transaction {
  readonly effects: Effect[] = [];
  private readonly finishers: (() => void)[] = [];
  private readonly unanswered: Promise<unknown>[] = [];
  private committing: Promise<void> | undefined;
  private loan: Loan | undefined;
  private ended = false;

  constructor(
    private readonly client: pg.PoolClient,
    private readonly lender: OrmLender,
    opening: string,
  ) {
    this.track(this.issue({ text: opening }));
  }

  get orm(): Orm {
    this.refuseIfEnded();
    this.loan ??= this.lender.lend((query) => this.issue(query));
    return this.loan.orm;
  }

  /** `text` is prepared and kept for the life of the connection, so it must not be built from values. */
  async query<Row>(text: string, values: unknown[] = []): Promise<Row[]> {
    const answer = this.issue(prepared(text, values));
    this.track(answer);
    // After a failure Postgres refuses all that follows, and only the first error says why.
    await Promise.all(this.unanswered);
    return (await answer).rows as Row[];
  }

  /** A statement whose answer nobody needs. If it fails, so does the commit. */
  send(text: string, values: unknown[] = []): void {
    this.track(this.issue(prepared(text, values)));
  }

  /** Sends the commit along with the statement. */
  async lastQuery<Row>(text: string, values: unknown[] = []): Promise<Row[]> {
    const [rows] = await Promise.all([this.query<Row>(text, values), this.commit()]);
    return rows;
  }

  /** Waits for every other transaction that holds the lock of this name. */
  lock(name: string): void {
    this.send('SELECT pg_advisory_xact_lock(hashtextextended($1, 0))', [name]);
  }

  beforeCommit(finish: () => void): void {
    this.finishers.push(finish);
  }

  /** For hints and wake-ups only: a crash may lose them. */
  afterCommit(effect: Effect): void {
    this.effects.push(effect);
  }

  get commitSent(): boolean {
    return this.committing !== undefined;
  }

  commit(): Promise<void> {
    return (this.committing ??= this.finish());
  }

  private async finish(): Promise<void> {
    for (const finish of this.finishers) finish();
    const answer = this.end('COMMIT');
    this.track(answer);
    await Promise.all(this.unanswered);
    // If a caller has swallowed an error of Prisma's, Postgres rolls back instead and calls that a success.
    if ((await answer).command !== 'COMMIT') throw new Error('A statement failed, so its transaction was rolled back');
  }

  /** Resolves to whether the connection is fit for another transaction. */
  rollback(): Promise<boolean> {
    return this.end('ROLLBACK').then(
      () => true,
      () => false,
    );
  }

  release(reusable: boolean): void {
    this.loan?.end();
    this.client.release(!reusable);
  }

  private end(text: 'COMMIT' | 'ROLLBACK'): Promise<pg.QueryResult> {
    this.ended = true;
    return this.write({ text });
  }

  /** When one branch of parallel work fails the others go on, and by then the connection may be another tenant's. */
  private refuseIfEnded(): void {
    if (this.ended) throw new Error('A query outlived its transaction');
  }

  private issue(query: pg.QueryConfig): Promise<pg.QueryResult> {
    this.refuseIfEnded();
    return this.write(query);
  }

  /** What is written in one tick leaves in one packet. */
  private write(query: pg.QueryConfig): Promise<pg.QueryResult> {
    const { stream } = this.client.connection;
    stream.cork();
    process.nextTick(() => stream.uncork());
    return this.client.query(query);
  }

  private track(answer: Promise<unknown>): void {
    answer.catch(() => undefined);
    this.unanswered.push(answer);
  }
}
