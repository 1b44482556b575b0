import { useDebouncedValue } from '@mantine/hooks';
import { keepPreviousData } from '@tanstack/react-query';
import { useMemo } from 'react';
import { PaddockError } from '#client';
import { PolicyProblem, type CheckPolicy, type PolicyCheck } from '#protocol';
import { useRead } from '../../data/queries.ts';
import type { PolicyDiagnostic } from './yaml-editor.tsx';

const PAUSE_MS = 250;

type CheckResult = { check: PolicyCheck; problems?: never } | { check?: never; problems: PolicyProblem[] };

/** Judges a call when typing pauses. Until `fresh`, the reply is that of an earlier call. `call` must be memoised. */
export function useCheck(call: CheckPolicy | null, savedVersion: number) {
  const [settled] = useDebouncedValue(call, PAUSE_MS);
  const query = useRead(
    ['checkPolicy', settled, savedVersion],
    async (api, signal): Promise<CheckResult | null> => {
      try {
        // A check changes nothing, and with an idempotency key the gateway would store every reply.
        return settled && { check: await api.checkPolicy(settled, { signal, idempotencyKey: '' }) };
      } catch (error) {
        if (!(error instanceof PaddockError) || error.code !== 'invalid_policy') throw error;
        return { problems: PolicyProblem.array().parse(error.details.problems) };
      }
    },
    { placeholderData: keepPreviousData, gcTime: 0 },
  );
  const fresh = settled === call && !query.isPlaceholderData && !query.isPending;
  return { reply: query.data, error: query.error, refetch: query.refetch, fresh };
}

export const asDiagnostics = (problems: PolicyProblem[], severity: PolicyDiagnostic['severity']): PolicyDiagnostic[] =>
  problems.map((problem) => ({ ...problem, severity }));

/** The errors and warnings of a draft, or with no draft those of the saved policy. */
export function useDiagnostics(draft: string | undefined, saved: { version: number; warnings: PolicyProblem[] }) {
  const call = useMemo(
    () => (draft === undefined ? null : { tool: 'bash', input: { command: 'true' }, policy: draft }),
    [draft],
  );
  const { reply, fresh, error, refetch } = useCheck(call, saved.version);
  const shown = call && reply;
  const diagnostics = useMemo(
    () =>
      shown?.problems
        ? asDiagnostics(shown.problems, 'error')
        : asDiagnostics(shown?.check.warnings ?? saved.warnings, 'warning'),
    [shown, saved.warnings],
  );
  return { diagnostics, fresh: fresh || !call, error, refetch };
}
