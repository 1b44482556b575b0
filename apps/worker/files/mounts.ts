import { Injectable } from '@nestjs/common';
import { SKILLS_FOLDER, type EventDraft } from '#protocol';
import type { Placement } from '#sandbox';
import { contentOf, filesOf, Store, type Transact } from '#store';
import type { Prepared } from '../session/feature.ts';
import type { EffectContext } from '../session/effect-context.ts';

interface MountGroup {
  name: 'files' | 'skills';
  heading: string;
  items: (Placement & { line: string })[];
  /** Why something is not among the items. */
  missing: string[];
}

/** Puts a session's files and its agent's skills into the sandbox, read-only, and tells the model where they are. */
@Injectable()
export class Mounts {
  constructor(private readonly store: Store) {}

  async prepare(context: EffectContext): Promise<Prepared> {
    const transact: Transact = (work) => {
      context.signal.throwIfAborted();
      return this.store.tenantWithRetry(context.tenantId, work);
    };
    const drafts: EventDraft[] = [];
    const sections: string[] = [];
    for (const { name, heading, items, missing } of [await files(context, transact), await skills(context, transact)]) {
      const refused = await context.sandbox.place(name, items);
      const problems = [...missing, ...refused.map(({ reason }) => reason)];
      drafts.push(...problems.map((message): EventDraft => ({ type: 'notice', code: 'not_mounted', message })));
      const placed = items.filter(({ path }) => !refused.some((other) => other.path === path));
      const lines = [...placed.map(({ line }) => line), ...problems];
      if (lines.length > 0) sections.push([heading, ...lines].join('\n- '));
    }
    return { drafts, briefing: sections.join('\n\n') };
  }
}

async function files({ session }: EffectContext, transact: Transact): Promise<MountGroup> {
  const group: MountGroup = {
    name: 'files',
    heading: 'Files from the user. They are read-only, so copy one to change it:',
    items: [],
    missing: [],
  };
  const resources = session.resources.filter((resource) => resource.type === 'file');
  if (resources.length === 0) return group;
  const stored = await transact((tx) => tx.files.getMany(resources.map(({ file_id }) => file_id)));
  for (const { file_id, mount_path: path } of resources) {
    const file = stored.find(({ id }) => id === file_id);
    if (file) {
      const line = `${path}: ${JSON.stringify(file.filename)}, ${file.mime_type}, ${file.size_bytes} bytes`;
      group.items.push({ key: file.id, path, content: () => contentOf(file, transact), line });
    } else {
      group.missing.push(`Nothing is at ${path}, because the file ${file_id} was deleted or has expired.`);
    }
  }
  return group;
}

async function skills({ session }: EffectContext, transact: Transact): Promise<MountGroup> {
  const heading =
    'Skills, which are instructions from the user. When a task fits a description, first read that SKILL.md and follow it. Its paths are relative to its folder, which is read-only:';
  const group: MountGroup = { name: 'skills', heading, items: [], missing: [] };
  const wanted = session.agent.skills;
  if (wanted.length === 0) return group;
  const versions = await transact((tx) =>
    Promise.all(wanted.map(({ skill_id, version }) => tx.skills.version(skill_id, version))),
  );
  for (const [index, { skill_id, version: asked }] of wanted.entries()) {
    const version = versions[index];
    if (version) {
      const path = `${SKILLS_FOLDER}/${version.name}`;
      const line = `${version.name} (${path}/SKILL.md): ${version.description.replace(/\s+/g, ' ')}`;
      group.items.push({ key: version.id, path, files: () => filesOf(version, transact), line });
    } else {
      group.missing.push(`The skill ${skill_id}${asked === 'latest' ? '' : `, or its version ${asked},`} was deleted.`);
    }
  }
  return group;
}
