import { found, ApiError, type SkillRef } from '#protocol';
import type { TenantTx } from '#store';

/** What `before` named already may have been deleted since, which must not stop other changes. */
export async function checkSkills(tx: TenantTx, skills: SkillRef[], before: SkillRef[] = []): Promise<void> {
  const names = new Set<string>();
  for (const [index, { skill_id: id, version }] of skills.entries()) {
    const known = await tx.skills.version(id, version);
    if (!known && before.some((old) => old.skill_id === id && old.version === version)) continue;
    const { name } = found(known, version === 'latest' ? 'skill' : `version ${JSON.stringify(version)} of a skill`, id);
    if (names.has(name)) {
      throw new ApiError(
        'invalid_request',
        `skills[${index}]: is named ${name}, like an earlier one, and they cannot share a folder. Keep one of them.`,
      );
    }
    names.add(name);
  }
}
