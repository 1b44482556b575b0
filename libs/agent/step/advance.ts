import type { EventDraft, LogEntry } from '#protocol';
import type { StepContext } from '../contracts/step-context.ts';
import { record, type EffectResult, type Step } from '../contracts/step.ts';
import { fold } from '../state/fold.ts';
import { inTurn, type State } from '../state/state.ts';
import { concludeCall } from './calls.ts';
import { nextStep } from './next-step.ts';
import { concludePreparation } from './prepare.ts';
import { concludeRequest } from './reply.ts';

export type NextAction = Extract<Step, { kind: 'perform' | 'pause' }>;

/**
 * Records the result of the last effect and all that follows from it, up to the intent of the next effect or a pause.
 * It runs in one transaction, and is safe to repeat with the same result if the fate of that commit is unknown.
 */
export async function advance(
  from: State,
  result: EffectResult | null,
  context: StepContext,
  append: (draft: EventDraft) => LogEntry,
): Promise<{ state: State; next: NextAction }> {
  const apply = (before: State, draft: EventDraft): State => fold(before, append(draft), context.features);
  let state = from;
  let unrecorded = result;
  for (;;) {
    const step = unrecorded ? conclude(state, context, unrecorded) : nextStep(state, context);
    switch (step.kind) {
      case 'pause':
        return { state, next: step };
      case 'perform':
        if (!context.mayPerform) return { state, next: { kind: 'pause', until: context.now } };
        return { state: step.intent ? apply(state, step.intent) : state, next: step };
      case 'load':
        step.fact.value = await step.fact.read(state);
        break;
      case 'record':
        state = step.drafts.reduce(apply, state);
        unrecorded = null;
    }
  }
}

function conclude(state: State, context: StepContext, result: EffectResult): Step {
  if (!inTurn(state)) return record();
  if (result.kind === 'request') return concludeRequest(state, context, result);
  if (result.kind === 'call') return concludeCall(state, context, result);
  if (result.kind === 'prepare') return concludePreparation(state, context, result.done);
  return result.isStillNeeded?.(state) === false ? record() : record(...result.drafts);
}
