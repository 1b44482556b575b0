import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { toFile } from '@anthropic-ai/sdk';
import { bash, calls, says, scratchDirectory } from '#testing';
import { formOf, manifest } from './files.fixture.ts';
import { officialClient, useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const filesOf = (files) => Object.entries(files).map(([path, content]) => new File([content], path));
const custom = ({ id }, version) => ({ type: 'custom', skill_id: id, version });

test('the official client manages skills and their versions, and a download can be uploaded again', async () => {
  const { http } = await stack.tenant({ provider: null });
  const { skills } = officialClient(http);
  const skill = await skills.create({
    files: filesOf({ 'notes/SKILL.md': manifest('notes'), 'notes/docs/ü.md': 'ü' }),
    display_name: 'Notes',
  });
  const at = { skill_id: skill.id };
  expect(skill).toMatchObject({ type: 'skill', display_name: 'Notes', source: { type: 'custom' } });

  const archive = await buffer((await skills.versions.download(skill.latest_version_id, at)).body);
  const second = await skills.versions.create(skill.id, { files: [await toFile(archive, 'notes.skill')] });
  expect(await buffer((await skills.versions.download('latest', at)).body)).toEqual(archive);
  expect(await skills.versions.retrieve(second.id, at)).toMatchObject({
    name: 'notes',
    description: 'Does a thing.',
    paddock: { files: 2 },
  });
  await expect(skills.versions.create(skill.id, { files: filesOf({ 'SKILL.md': manifest('other') }) })).rejects.toThrow(
    /Keep the name/,
  );

  const versions = [];
  for await (const { id } of skills.versions.list(skill.id, { limit: 1 })) versions.push(id);
  expect(versions).toEqual([second.id, skill.latest_version_id]);
  expect((await skills.list()).data).toMatchObject([{ id: skill.id, latest_version_id: second.id }]);
  expect((await skills.list({ source: 'anthropic' })).data).toEqual([]);

  const deletions = await Promise.allSettled(versions.map((id) => skills.versions.delete(id, at)));
  expect(deletions.map(({ value, reason }) => value?.type ?? reason.status)).toEqual(
    expect.arrayContaining(['skill_version_deleted', 409]),
  );
  expect(versions).toContain((await skills.retrieve(skill.id)).latest_version_id);
  expect(await skills.delete(skill.id)).toMatchObject({ type: 'skill_deleted', skill_id: skill.id });
  await expect(skills.retrieve(skill.id)).rejects.toMatchObject({ status: 404 });
});

test('a skill can come as a .tar.gz', async () => {
  const { http } = await stack.tenant({ provider: null });
  const cwd = scratchDirectory();
  writeFileSync(join(cwd, 'SKILL.md'), manifest('notes'));
  const body = formOf('files', { 'notes.tar.gz': execFileSync('tar', ['-cz', '.'], { cwd }) });
  expect(await http.call('createSkill', { body })).toMatchObject({ paddock: { name: 'notes' } });
});

test('an agent may name only skills that exist and can share a sandbox, and skills count toward storage', async () => {
  const tenant = await stack.tenant({ quotas: { storage_mb: 1 } });
  const body = () => formOf('files', { 'SKILL.md': manifest('twin') });
  const [one, two] = [
    await tenant.http.call('createSkill', { body: body() }),
    await tenant.http.call('createSkill', { body: body() }),
  ];
  const theirs = await (await stack.tenant({ provider: null })).http.call('createSkill', { body: body() });
  await expect(tenant.agent({ skills: [custom(theirs)] })).rejects.toThrow(/404.*no skill/);
  await expect(tenant.agent({ skills: [custom(one, two.latest_version_id)] })).rejects.toThrow(/404.*no version/);
  await expect(tenant.agent({ skills: [custom(one), custom(two)] })).rejects.toThrow(/skills\[1]: is named twin/);

  const refusal = async (files) => (await tenant.http.refusal('createSkill', { body: formOf('files', files) })).message;
  expect(await refusal({ 'SKILL.md': manifest('big'), data: Buffer.alloc(1024 * 1024) })).toMatch(/storage_mb/);
  expect(await refusal(Object.fromEntries(Array.from({ length: 501 }, (_, index) => [index, ''])))).toMatch(
    /PADDOCK_MAX_SKILL_FILES/,
  );
});

test('the model is told names and descriptions, loads the rest itself, and cannot change it', async () => {
  const tenant = await stack.tenant();
  const { skills } = officialClient(tenant.http);
  const folder = (name, word) =>
    filesOf({
      [`${name}/SKILL.md`]: manifest(name, `Says ${word}.`),
      [`${name}/bin/say`]: `#!/bin/sh\necho ${name} ${word}`,
    });
  const [moving, pinned] = [
    await skills.create({ files: folder('moving', 'one') }),
    await skills.create({ files: folder('pinned', 'one') }),
  ];
  const agent = await tenant.agent({ skills: [custom(moving), custom(pinned, pinned.latest_version_id)] });
  const sayAll = bash('for say in /mnt/skills/*/bin/say; do $say; done');
  stack.model.script(
    [calls('read', { file_path: '/mnt/skills/moving/SKILL.md' }), bash('touch /mnt/skills/moving/x'), sayAll],
    says('Done.'),
  );
  const session = await tenant.start('go', { agent });
  await session.ended();
  expect(stack.model.requests[0].system).toContain('- moving (/mnt/skills/moving/SKILL.md): Says one.');
  expect(JSON.stringify(stack.model.requests[0].body)).not.toContain('The body of');

  const turn = async () => {
    stack.model.script(sayAll, says('Done.'));
    await session.send('again');
    await session.ended();
  };
  for (const { id, display_name } of [moving, pinned])
    await skills.versions.create(id, { files: folder(display_name, 'two') });
  await turn();
  await skills.delete(pinned.id);
  await tenant.http.call('updateAgent', { params: { id: agent }, body: { name: 'Still editable', version: 1 } });
  await turn();
  expect((await session.results()).map(({ text }) => text.trim())).toEqual([
    expect.stringContaining('The body of moving.'),
    expect.stringContaining('Read-only file system'),
    'moving one\npinned one',
    'moving two\npinned one',
    'moving two',
  ]);
  expect(await session.events('notice')).toContainEqual(
    expect.objectContaining({ code: 'not_mounted', message: expect.stringContaining(pinned.id) }),
  );
});
