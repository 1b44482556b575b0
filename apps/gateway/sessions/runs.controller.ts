import { Controller } from '@nestjs/common';
import { found, NO_SPEND, shorten, textOf, type Run } from '#protocol';
import { isScripted, isWaiting, Store, unlessOutage, type TenantNotification, type TenantTx } from '#store';
import type { Call } from '../http/call.ts';
import { Serves } from '../http/route.ts';
import { Alarm } from '../streams/wakeup.ts';
import { Watchers } from '../streams/open-streams.ts';
import { Inputs } from './inputs.ts';
import { openSession } from './open-session.ts';
import { warningsOf } from './run-warnings.ts';

/** A run is a session's first turn, and has no row of its own: its id is the session's under another prefix. */
const runIdOf = (sessionId: string): string => sessionId.replace(/^sesn_/, 'run_');

async function readRun(tx: TenantTx, id: string): Promise<Run> {
  const row = await tx.sessions.get(id.replace(/^run_/, 'sesn_'));
  const session = found(row?.isRun && runIdOf(row.id) === id ? row : null, 'run', id);
  const [turn] = (await tx.sessions.turns(session, { limit: 1 })).data;
  const said = turn && (await tx.events.lastOfTurn(session.id, turn.id, 'agent.message'));
  const waiting = isWaiting(session) || (await tx.children.below(session.id, 'open')).some(isWaiting);
  const { steps, usage, cost_usd } = turn ?? { steps: 0, ...NO_SPEND };
  return {
    id,
    session_id: session.id,
    status: turn?.outcome ?? (waiting ? 'waiting' : 'running'),
    text: said ? textOf(said.content) : '',
    message: turn?.message ?? null,
    steps,
    usage,
    cost_usd,
    warnings: turn ? await warningsOf(tx, turn) : [],
    scripted: isScripted(session),
  };
}

@Controller()
export class RunsController {
  constructor(
    private readonly store: Store,
    private readonly inputs: Inputs,
    private readonly watchers: Watchers,
  ) {}

  @Serves('createRun')
  async create(call: Call<'createRun'>) {
    const {
      goal,
      model,
      mode,
      unattended,
      max_steps,
      max_cost_usd,
      timeout_seconds,
      wait = false,
      ...session
    } = call.body;
    const run = await call.commit(async (tx) => {
      const title = session.title ?? shorten(goal.trim().split('\n', 1).join(''), 100);
      const log = await openSession(tx, {
        ...session,
        title,
        paddock: { mode, unattended },
        run: { model, budgeted: max_cost_usd !== undefined },
      });
      const message = { type: 'user.message' as const, content: [{ type: 'text' as const, text: goal }] };
      await this.inputs.message(tx, log, call.caller.actor, message, 'goal', {
        max_steps,
        max_cost_usd,
        timeout_seconds,
      });
      return readRun(tx, runIdOf(log.session.id));
    });
    return wait ? this.awaitEnd(call, run) : run;
  }

  @Serves('getRun')
  async get(call: Call<'getRun'>) {
    const run = await call.read((tx) => readRun(tx, call.params.id));
    return call.query.wait ? this.awaitEnd(call, run) : run;
  }

  /** A wait also ends when the gateway stops, with the run as it is then. */
  private async awaitEnd(call: Call<'createRun'> | Call<'getRun'>, known: Run): Promise<Run> {
    const { signal } = await this.watchers.admit(call.caller, call.signal);
    const alarm = new Alarm(signal);
    const listen = (hint: TenantNotification | null): void => {
      if (!hint || (hint.type === 'session' && hint.listed && hint.id === known.session_id)) alarm.ring();
    };
    await this.store.bus.subscribe('tenant', call.caller.tenantId, listen, signal);
    let run = known;
    while (!signal.aborted) {
      // The run was accepted, so an outage must not become an error that makes the client start it again.
      run = (await unlessOutage(call.read((tx) => readRun(tx, known.id)))) ?? run;
      if (run.status !== 'running') break;
      await alarm.next();
    }
    return run;
  }
}
