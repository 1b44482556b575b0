import { PaddockError, type Client } from '#client';
import { decodePolicy } from '#policy';
import { PolicyProblem, type PolicyPreset } from '#protocol';
import { unknownName } from '../client/listing.ts';
import { UsageError } from '../common/usage-error.ts';
import { inputName, readInput } from '../common/read-input.ts';
import { plural } from '../terminal/format.ts';
import { stderr, styled } from '../terminal/output.ts';

/** A policy that is not saved yet. */
export interface PolicyDraft {
  /** The file or preset name, as printed before a problem's line number. */
  name: string;
  text: string;
}

export async function findPreset(client: Client, name: string): Promise<PolicyPreset> {
  const { data: presets } = await client.listPolicyPresets();
  const preset = presets.find((listed) => listed.name === name);
  if (preset) return preset;
  throw unknownName('preset', name, presets);
}

export async function readDraft(client: Client, file?: string, preset?: string): Promise<PolicyDraft | undefined> {
  if (file !== undefined && preset !== undefined) throw new UsageError('Give a file or --preset, not both.');
  if (preset !== undefined) return { name: preset, text: (await findPreset(client, preset)).source };
  return file === undefined ? undefined : { name: inputName(file), text: decodePolicy(await readInput(file)) };
}

/** Prints each problem as FILE:LINE:COLUMN, which editors and CI can follow. */
export function showProblems(name: string, problems: PolicyProblem[], kind: 'error' | 'warning'): void {
  for (const { line, column, path, message } of problems) {
    const place = [name, line, line && column].filter(Boolean).join(':');
    stderr.line(`${place}: `, styled(kind === 'error' ? 'red' : 'yellow', `${kind}: `), path && `${path}: `, message);
  }
}

/** Awaits a request that carries `draft`. If the server refuses the draft, its problems are printed. */
export async function withProblems<Reply>(
  draft: PolicyDraft | undefined,
  request: Promise<Reply>,
  consequence: string,
): Promise<Reply> {
  try {
    return await request;
  } catch (error) {
    const problems = error instanceof PaddockError && PolicyProblem.array().safeParse(error.details.problems).data;
    if (!draft || !problems) throw error;
    showProblems(draft.name, problems, 'error');
    throw new UsageError(`${draft.name} has ${plural(problems.length, 'problem')}. ${consequence}`);
  }
}
