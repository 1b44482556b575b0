import type { IncomingMessage, ServerResponse } from 'node:http';
import { portOf, type ProxyConnection, type EgressDenial, type EgressRules, type EgressPolicy } from '#egress';
import { shorten, type Draft } from '#protocol';
import { NO_ACCESS, rulesFor, type NetworkAccess, type CallGrant } from './rules.ts';

/** How old the stored facts may be when a connection is judged by them. */
export const FRESH_MS = 1000;
const MAX_REFUSALS = 10;
const BETWEEN_CALLS_MS = 10 * 60_000;

export interface Refused extends EgressDenial {
  host: string;
  port: number;
}

/** A call, or a chore, during which the sandbox is used. */
export interface Visit extends CallGrant {
  callId: string | null;
  append(draft: Draft): Promise<unknown>;
}

export interface Backing extends Pick<EgressPolicy, 'answer'> {
  /** Null if the session may reach nothing any more. */
  load(): Promise<NetworkAccess | null>;
  /** For what happens between calls. */
  append(draft: Draft): Promise<unknown>;
  onError(error: unknown): void;
}

/** The distinct refusals of one call, or of a while between calls. */
export class Tally {
  readonly since = performance.now();
  readonly refusals: Refused[] = [];
  overflowed = false;

  /** Whether it was kept. */
  add(refused: Refused): boolean {
    if (this.refusals.some(({ host, reason }) => host === refused.host && reason === refused.reason)) return false;
    this.overflowed = this.refusals.length === MAX_REFUSALS;
    if (!this.overflowed) this.refusals.push(refused);
    return !this.overflowed;
  }
}

/** One session's connections on this worker, and what they are judged by. */
export class SessionNetwork implements EgressPolicy {
  readonly connections = new Set<ProxyConnection>();
  #visit: (Visit & { tally: Tally }) | null = null;
  /** Jobs keep the mode of the last call. */
  #readOnly = true;
  #between = new Tally();
  #loaded: { at: number; access: Promise<NetworkAccess | null> } | null = null;
  #logging: Promise<unknown> = Promise.resolve();

  constructor(
    readonly tenantId: string,
    private readonly backing: Backing,
  ) {}

  get isIdle(): boolean {
    return !this.#visit && this.connections.size === 0;
  }

  access(): Promise<NetworkAccess | null> {
    if (this.#loaded && performance.now() - this.#loaded.at < FRESH_MS) return this.#loaded.access;
    const access = this.backing.load().catch((error: unknown) => {
      this.backing.onError(error);
      throw new Error("The session's network settings could not be read. Try again.");
    });
    // A load may be waiting out an outage. Whoever asks meanwhile shares it, so that loads do not pile up.
    const loaded = { at: Infinity, access };
    const stamp = (): void => void (loaded.at = performance.now());
    access.then(stamp, stamp);
    this.#loaded = loaded;
    return access;
  }

  async rules(): Promise<EgressRules> {
    const access = await this.access();
    const conduct = this.#visit ?? { readOnly: this.#readOnly, openHosts: [], pushes: false };
    return access ? rulesFor(access, conduct) : NO_ACCESS;
  }

  onDenied(origin: URL, refusal: EgressDenial): void {
    const visit = this.#visit;
    if (performance.now() - this.#between.since > BETWEEN_CALLS_MS) this.#between = new Tally();
    const refused = { ...refusal, reason: shorten(refusal.reason, 1000), host: origin.hostname, port: portOf(origin) };
    const { cause, host, port, reason } = refused;
    const isBlock = cause !== 'unreachable' && cause !== 'limit';
    const tally = visit?.tally ?? (isBlock ? this.#between : null);
    if (!tally?.add(refused) || !isBlock) return;
    const draft: Draft = { type: 'network.blocked', host, port, reason, tool_use_id: visit?.callId ?? null };
    this.#logging = this.#logging
      .then(() => (visit ?? this.backing).append(draft))
      .catch((error: unknown) => this.backing.onError(error));
  }

  serveLocal(request: IncomingMessage, response: ServerResponse): void {
    this.backing.serveLocal(request, response);
  }

  /** A connection that was turned away before it named a host. */
  crowdedOut(refusal: EgressDenial): void {
    this.#visit?.tally.add({ ...refusal, host: '', port: 0 });
  }

  /** When it resolves, the hosts that the visit opened are closed, and its blocks are in the log. */
  async during<T>(visit: Visit, work: () => Promise<T>): Promise<{ value: T; tally: Tally }> {
    const tally = new Tally();
    const current = { ...visit, tally };
    this.#visit = current;
    this.#readOnly = visit.readOnly;
    this.#loaded = null;
    try {
      return { value: await work(), tally };
    } finally {
      // A call whose lease was lost may end after the session's next call has begun.
      if (this.#visit === current) this.#visit = null;
      if (visit.openHosts.length > 0) await this.review().catch(() => this.close());
      this.rest();
      await this.#logging;
    }
  }

  /** Closes the connections that could not be opened now. */
  async review(): Promise<void> {
    if (this.connections.size === 0) return;
    const rules = await this.rules();
    for (const connection of this.connections) connection.recheck(rules);
  }

  /** Lets go of the stored facts if nothing needs them. */
  rest(): void {
    if (this.isIdle) this.#loaded = null;
  }

  close(): void {
    for (const connection of this.connections) connection.close();
  }
}
