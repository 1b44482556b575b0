import { createHash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { Controller, Inject } from '@nestjs/common';
import { CreateSkill, CreateSkillVersion, found, ApiError, validate } from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import { filesOf, type SkillFile, type TenantTx } from '#store';
import { Authenticator } from '../auth/authenticator.ts';
import type { Call } from '../http/call.ts';
import { download } from '../http/download.ts';
import { readForm } from '../http/form.ts';
import { Serves } from '../http/route.ts';
import { isArchive, unpack } from './archive.ts';
import { readFolder, skillLimits } from './folder.ts';
import { zip } from './zip.ts';

const SkillOptions = CreateSkill.omit({ files: true });
const VersionOptions = CreateSkillVersion.omit({ files: true });

const get = async (tx: TenantTx, id: string) => found(await tx.skills.get(id), 'skill', id);
const touch = async (tx: TenantTx, id: string) => found(await tx.skills.touch(id), 'skill', id);
const getVersion = async (tx: TenantTx, { id, version }: { id: string; version: string }) =>
  found(await tx.skills.version(id, version), `version ${JSON.stringify(version)} of a skill`, id);

@Controller()
export class SkillsController {
  constructor(
    private readonly authenticator: Authenticator,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  @Serves('createSkill')
  async create(call: Call<'createSkill'>) {
    const { fields, folder, fingerprint } = await this.receive(call);
    const displayName = validate(SkillOptions, fields, 'body').display_name || folder.name;
    return call.commit(async (tx) => {
      const skill = await tx.skills.create(folder, displayName, this.settings.PADDOCK_STORAGE_MB);
      call.audit(tx, 'skill.created', skill.id, { name: folder.name, version: skill.latest_version_id });
      return skill;
    }, fingerprint);
  }

  @Serves('listSkills')
  async list(call: Call<'listSkills'>) {
    if (call.query.source !== 'custom') return { data: [], next_page: null };
    return call.read((tx) => tx.skills.list(call.query));
  }

  @Serves('getSkill')
  get(call: Call<'getSkill'>) {
    return call.read((tx) => get(tx, call.params.id));
  }

  @Serves('deleteSkill')
  delete(call: Call<'deleteSkill'>) {
    return call.commit(async (tx) => {
      const { id, paddock } = await touch(tx, call.params.id);
      tx.skills.delete(id);
      call.audit(tx, 'skill.deleted', id, { name: paddock.name });
      return { id, skill_id: id, type: 'skill_deleted' as const };
    });
  }

  @Serves('createSkillVersion')
  async createVersion(call: Call<'createSkillVersion'>) {
    const { id, paddock } = await call.read((tx) => get(tx, call.params.id));
    const { fields, folder, fingerprint } = await this.receive(call);
    validate(VersionOptions, fields, 'body');
    if (folder.name !== paddock.name) {
      throw new ApiError(
        'invalid_request',
        `files: SKILL.md names ${folder.name}, and this skill is ${paddock.name}. Keep the name, or create another skill.`,
      );
    }
    return call.commit(async (tx) => {
      await touch(tx, id);
      const version = await tx.skills.addVersion(id, folder, this.settings.PADDOCK_STORAGE_MB);
      call.audit(tx, 'skill.version_created', id, { name: version.name, version: version.id });
      return version;
    }, fingerprint);
  }

  @Serves('listSkillVersions')
  listVersions(call: Call<'listSkillVersions'>) {
    return call.read(async (tx) => tx.skills.versions((await get(tx, call.params.id)).id, call.query));
  }

  @Serves('getSkillVersion')
  getVersion(call: Call<'getSkillVersion'>) {
    return call.read((tx) => getVersion(tx, call.params));
  }

  @Serves('downloadSkillVersion')
  async download(call: Call<'downloadSkillVersion'>) {
    const version = await call.read((tx) => getVersion(tx, call.params));
    return download(call.reply, `${version.name}.zip`, zip(version.name, filesOf(version, call.read)));
  }

  @Serves('deleteSkillVersion')
  deleteVersion(call: Call<'deleteSkillVersion'>) {
    return call.commit(async (tx) => {
      await touch(tx, call.params.id);
      const { id, skill_id: skillId, name } = await getVersion(tx, call.params);
      tx.skills.deleteVersion(id);
      if (!(await tx.skills.version(skillId, 'latest')))
        throw new ApiError('in_use', "This is the skill's only version. Upload another first, or delete the skill.");
      call.audit(tx, 'skill.version_deleted', skillId, { name, version: id });
      return { id, skill_version_id: id, type: 'skill_version_deleted' as const };
    });
  }

  private async receive({ request: { raw } }: Call<'createSkill'> | Call<'createSkillVersion'>) {
    const limits = skillLimits(this.settings);
    const sent: SkillFile[] = [];
    const fields = await readForm(raw, { field: 'files', ...limits }, async ({ filename, content }) => {
      sent.push({ path: filename, executable: false, content: await buffer(content) });
    });
    const [only] = sent.length === 1 ? sent : [];
    const folder = readFolder(only && isArchive(only.content) ? await unpack(only.content, limits) : sent);
    const digests = folder.files.map(
      ({ path, content }) => `${createHash('sha256').update(content).digest('hex')} ${path}`,
    );
    // An upload can take minutes, in which its key may have been revoked.
    await this.authenticator.admit(raw, 'developer');
    return { fields, folder, fingerprint: [fields, folder.name, digests.toSorted()] };
  }
}
