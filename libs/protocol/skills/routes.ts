import { z } from 'zod';
import { deleted, pageOf, PageQuery } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { CreateSkill, CreateSkillVersion, Skill, SkillVersion } from './skills.ts';

export const skillRoutes = defineRoutes({
  createSkill: {
    method: 'POST',
    path: '/v1/skills',
    access: 'developer',
    summary: 'Upload a skill',
    form: CreateSkill,
    reply: Skill,
  },
  listSkills: {
    method: 'GET',
    path: '/v1/skills',
    access: 'viewer',
    summary: 'List skills, newest first',
    query: PageQuery.extend({
      source: z
        .enum(['custom', 'anthropic', 'anthropic_example', 'plugin'])
        .default('custom')
        .describe('Every skill is custom.'),
    }),
    reply: pageOf(Skill),
  },
  getSkill: { method: 'GET', path: '/v1/skills/:id', access: 'viewer', summary: 'Get a skill', reply: Skill },
  deleteSkill: {
    method: 'DELETE',
    path: '/v1/skills/:id',
    access: 'developer',
    summary: 'Delete a skill and its versions',
    reply: deleted('skill_deleted').extend({ skill_id: z.string() }),
  },

  createSkillVersion: {
    method: 'POST',
    path: '/v1/skills/:id/versions',
    access: 'developer',
    summary: 'Upload a new version of a skill',
    form: CreateSkillVersion,
    reply: SkillVersion,
  },
  listSkillVersions: {
    method: 'GET',
    path: '/v1/skills/:id/versions',
    access: 'viewer',
    summary: "List a skill's versions, newest first",
    query: PageQuery,
    reply: pageOf(SkillVersion),
  },
  getSkillVersion: {
    method: 'GET',
    path: '/v1/skills/:id/versions/:version',
    access: 'viewer',
    summary: 'Get a version of a skill, by its id or as "latest"',
    reply: SkillVersion,
  },
  downloadSkillVersion: {
    method: 'GET',
    path: '/v1/skills/:id/versions/:version/content',
    access: 'viewer',
    summary: 'Download a version of a skill as a zip',
    reply: z.void(),
    produces: ['application/octet-stream'],
  },
  deleteSkillVersion: {
    method: 'DELETE',
    path: '/v1/skills/:id/versions/:version',
    access: 'developer',
    summary: 'Delete a version of a skill, unless it is the only one',
    reply: deleted('skill_version_deleted').extend({ skill_version_id: z.string() }),
  },
});
