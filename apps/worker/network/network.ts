import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import type { CallEffect, ToolResult } from '#agent';
import {
  CertificateAuthority,
  Egress,
  isDistinct,
  originOf,
  SandboxProxy,
  type EgressDenial,
  type ProxySecret,
} from '#egress';
import { PolicyCache, pushesIn, type ShellState } from '#policy';
import { Sandboxes } from '#sandbox';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { isOutage, Store, type SessionRef } from '#store';
import type { WebAccess } from '#tools';
import { LeaseLost, type EffectContext } from '../session/effect-context.ts';
import { loadAccess } from './access.ts';
import { extraRoots } from './extra-roots.ts';
import { withNotes } from './notes.ts';
import type { NetworkAccess, CallGrant } from './rules.ts';
import { FRESH_MS, SessionNetwork, type Tally } from './session-network.ts';
import { lend, takeBack, variablesFor, type Variables } from './variables.ts';
import { fetchPage } from './web-fetch.ts';

const WARM_UP_MS = 250;
const MAX_REMEMBERED = 10_000;
/** So that one tenant's sessions cannot use up the worker's descriptors. */
const SESSIONS_WORTH_A_TENANT = 8;

const UNREAD: ToolResult = {
  parts: [
    { type: 'text', text: "The call did not start: the session's network settings could not be read. Try again." },
  ],
  isError: true,
  unfinished: 'not_started',
  retryable: true,
};

type LocalHandler = (request: IncomingMessage, response: ServerResponse, owner: SessionRef) => void;

/** The way out of this worker's sandboxes. */
@Injectable()
export class Network implements OnApplicationShutdown {
  /** The least recently used first. */
  private readonly sessions = new Map<string, SessionNetwork>();
  private readonly connected = new Set<SessionNetwork>();
  private readonly connectionsByTenant = new Map<string, number>();
  private readonly policies = new PolicyCache();
  private local: LocalHandler = (_request, response) => response.writeHead(404).end();
  private readonly proxy: SandboxProxy;
  private readonly reviews: NodeJS.Timeout;

  constructor(
    private readonly store: Store,
    private readonly egress: Egress,
    sandboxes: Sandboxes,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {
    const authority = new CertificateAuthority();
    this.proxy = new SandboxProxy(egress, authority, settings.PADDOCK_NETWORK_IDLE_SECONDS * 1000);
    const roots = extraRoots();
    const caPem = async () => [await authority.certificate(), ...roots].map((pem) => `${pem.trim()}\n`).join('');
    sandboxes.serveNetwork((socket, owner) => this.accept(socket, owner), { caPem });
    // The certificate library loads just after start-up, so that neither start-up nor the first command waits for it.
    setTimeout(() => void caPem().catch(() => undefined), WARM_UP_MS).unref();
    // What is open stays open through an outage of the database; a new connection waits for its end.
    const review = (): void => this.connected.forEach((session) => void session.review().catch(() => undefined));
    this.reviews = setInterval(review, FRESH_MS);
  }

  /** Takes the requests that a sandbox sends to the proxy's own address. They have no time limit. */
  serveLocal(handler: LocalHandler): void {
    this.local = handler;
  }

  /** Runs a call with the network that the gate has given it. */
  async forCall(
    { call, tool: { hosted }, requirements: { escalation: openHosts = [] } }: CallEffect,
    context: EffectContext,
    run: (given: { shell: ShellState; web: WebAccess }) => Promise<ToolResult>,
  ): Promise<ToolResult> {
    const session = this.of(context);
    const {
      readOnly,
      state: { shell },
    } = context;
    const { command, escalate, run_in_background: inBackground } = call.input;
    const isCommand = !call.origin && typeof command === 'string' && !context.session.lineage?.device;
    const inForeground = isCommand && call.name === 'bash' && String(inBackground) !== 'true';
    const conduct = { readOnly, openHosts, pushes: inForeground && pushesIn(command, shell).length > 0 };
    const web: WebAccess = {
      fetch: (url, signal) =>
        fetchPage(url, { session, context, egress: this.egress, settings: this.settings, signal }),
    };
    const { value, tally } = await this.during(context, call.id, conduct, async () => {
      const lent = isCommand ? await this.variablesOf(context).catch(() => null) : {};
      if (!lent) return UNREAD;
      const result = await run({ shell: lend(shell, lent), web });
      return result.shell ? { ...result, shell: takeBack(result.shell, lent) } : result;
    });
    // The other tools open nothing from the sandbox, or say themselves what stopped them.
    if (!isCommand) return value;
    const mayEscalate = inForeground && !hosted && !escalate && !readOnly && !context.session.unattended;
    return withNotes(value, tally, { mayEscalate, resultChars: this.settings.PADDOCK_MAX_RESULT_CHARS });
  }

  forChore<T>(context: EffectContext, readOnly: boolean, work: () => Promise<T>): Promise<{ value: T; tally: Tally }> {
    return this.during(context, null, { readOnly, openHosts: [], pushes: false }, work);
  }

  /** What a program in the sandbox needs beside the sandbox's own variables: the placeholders, above all. */
  async variablesOf(context: EffectContext): Promise<Variables> {
    const { networking, session } = context;
    const isPlain = session.vaultIds.length + session.resources.length === 0;
    const access = isPlain ? { networking, credentials: [], repositories: [] } : await this.of(context).access();
    return access ? variablesFor(access) : {};
  }

  /** As it is stored now. Null if the session may reach nothing any more. */
  accessOf({ tenantId, sessionId }: SessionRef): Promise<NetworkAccess | null> {
    return this.store.patiently(tenantId, (tx) => loadAccess(tx, sessionId, this.policies));
  }

  /** The secrets that the host of a WebSocket may have been sent by the session's commands. */
  async secretsAt(ref: SessionRef, socketUrl: string): Promise<ProxySecret[]> {
    const origin = originOf(new URL(socketUrl).origin.replace(/^ws/, 'http'));
    return origin ? (await this.of(ref).rules()).secretsAt(origin).filter(isDistinct) : [];
  }

  onApplicationShutdown(): void {
    clearInterval(this.reviews);
    for (const session of this.connected) session.close();
  }

  private during<T>(context: EffectContext, callId: string | null, conduct: CallGrant, work: () => Promise<T>) {
    return this.of(context).during(
      { ...conduct, callId, append: (draft) => context.fenced((_tx, log) => log.append(draft)) },
      work,
    );
  }

  private accept(socket: Socket, owner: SessionRef): void {
    const session = this.of(owner);
    const crowded = this.crowding(session, owner);
    if (crowded) {
      session.crowdedOut(crowded);
      return this.proxy.reject(socket, crowded);
    }
    const connection = this.proxy.accept(socket, session);
    session.connections.add(connection);
    this.connected.add(session);
    this.count(owner, 1);
    socket.once('close', () => {
      this.count(owner, -1);
      session.connections.delete(connection);
      if (session.connections.size === 0) this.connected.delete(session);
      session.rest();
    });
  }

  private crowding({ connections }: SessionNetwork, { tenantId }: SessionRef): EgressDenial | null {
    const each = this.settings.PADDOCK_MAX_SANDBOX_CONNECTIONS;
    const together = each * SESSIONS_WORTH_A_TENANT;
    if (connections.size < each && (this.connectionsByTenant.get(tenantId) ?? 0) < together) return null;
    const reason = `A sandbox may have ${each} connections open at once (PADDOCK_MAX_SANDBOX_CONNECTIONS), and a tenant's sandboxes ${together} on one worker. Open fewer.`;
    return { cause: 'limit', reason };
  }

  private count({ tenantId }: SessionRef, change: number): void {
    const count = (this.connectionsByTenant.get(tenantId) ?? 0) + change;
    if (count > 0) this.connectionsByTenant.set(tenantId, count);
    else this.connectionsByTenant.delete(tenantId);
  }

  private of({ tenantId, sessionId }: SessionRef): SessionNetwork {
    const session = this.sessions.get(sessionId) ?? this.open({ tenantId, sessionId });
    this.sessions.delete(sessionId);
    for (const [id, { isIdle }] of this.sessions) {
      if (this.sessions.size < MAX_REMEMBERED) break;
      if (isIdle) this.sessions.delete(id);
    }
    this.sessions.set(sessionId, session);
    return session;
  }

  private open(ref: SessionRef): SessionNetwork {
    return new SessionNetwork(ref.tenantId, {
      serveLocal: (request, response) => this.local(request, response, ref),
      load: () => this.accessOf(ref),
      append: (draft) =>
        this.store.patiently(ref.tenantId, async (tx) => (await tx.sessions.lock(ref.sessionId))?.append(draft)),
      onError: (err) => {
        const level = err instanceof LeaseLost || isOutage(err) ? 'warn' : 'error';
        this.logger[level]({ err, ...ref }, "A session's network settings could not be read, or a block logged");
      },
    });
  }
}
