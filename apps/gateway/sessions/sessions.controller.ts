import { Controller } from '@nestjs/common';
import { found } from '#protocol';
import { presentSession, type TenantTx } from '#store';
import type { Call } from '../http/call.ts';
import { checkExpected } from '../http/expected.ts';
import { Serves } from '../http/route.ts';
import { archiveFamily, deleteFamily } from './children.ts';
import { Inputs } from './inputs.ts';
import { LinkedContent } from './linked-content.ts';
import { openSession } from './open-session.ts';
import { refuseIfBusy, updateSession } from './update-session.ts';

const get = async (tx: TenantTx, id: string) => found(await tx.sessions.get(id), 'session', id);
const lock = async (tx: TenantTx, id: string) => found(await tx.sessions.lock(id), 'session', id);

@Controller()
export class SessionsController {
  constructor(
    private readonly inputs: Inputs,
    private readonly linked: LinkedContent,
  ) {}

  @Serves('createSession')
  async create(call: Call<'createSession'>) {
    await this.linked.fetch(call.caller, call.body.initial_events ?? [], 'initial_events');
    return call.commit(async (tx) => {
      const log = await openSession(tx, call.body);
      for (const [index, message] of call.body.initial_events?.entries() ?? [])
        await this.inputs.message(tx, log, call.caller.actor, message, `initial_events[${index}]`);
      return presentSession(log.session);
    });
  }

  @Serves('listSessions')
  list(call: Call<'listSessions'>) {
    return call.read((tx) => tx.sessions.list(call.query));
  }

  @Serves('getSession')
  async get(call: Call<'getSession'>) {
    return presentSession(await call.read((tx) => get(tx, call.params.id)));
  }

  @Serves('updateSession')
  update(call: Call<'updateSession'>) {
    return call.commit(async (tx) => {
      const log = await lock(tx, call.params.id);
      checkExpected(call.body, presentSession(log.session));
      await updateSession(tx, log, call.caller.actor, call.body);
      return presentSession(log.session);
    });
  }

  @Serves('archiveSession')
  archive(call: Call<'archiveSession'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      const log = await lock(tx, id);
      refuseIfBusy(log, 'A session cannot be archived');
      await archiveFamily(tx, log, call.caller.actor);
      return presentSession(log.session);
    });
  }

  @Serves('deleteSession')
  delete(call: Call<'deleteSession'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      await deleteFamily(tx, await lock(tx, id), call.caller.actor, call.query);
      return { id, type: 'session_deleted' as const };
    });
  }

  @Serves('sendEvents')
  async send(call: Call<'sendEvents'>) {
    await this.linked.fetch(call.caller, call.body.events, 'events');
    return call.commit((tx) => this.inputs.send(tx, call.caller, call.params.id, call.body.events));
  }

  @Serves('listEvents')
  events(call: Call<'listEvents'>) {
    return call.read(async (tx) => tx.events.list((await get(tx, call.params.id)).id, call.query));
  }

  @Serves('listTurns')
  turns(call: Call<'listTurns'>) {
    return call.read(async (tx) => tx.sessions.turns(await get(tx, call.params.id), call.query));
  }
}
