import { readSkillFrontMatter } from './front-matter.ts';

const read = (header) => readSkillFrontMatter(`---\n${header}\n---\nBody.\n`, 'folder');

test.each([
  ['name: notes # short', 'notes'],
  ['name: "notes" # short', 'notes'],
  ['name: notes\n# a comment', 'notes'],
  ['"name": notes', 'notes'],
  ['Name:notes', 'notes'],
  ['name: C# notes', 'c-notes'],
  ['name: 2024', '2024'],
  ['name: # none yet', 'folder'],
  ['name: 日本', 'folder'],
  ['metadata:\n  name: other', 'folder'],
])('%j names the skill %s', (line, name) => {
  expect(read(`${line}\ndescription: Takes notes.`).value).toEqual({ name, description: 'Takes notes.' });
});

test.each([
  ['Takes notes.\n  Use when: asked,\n  or: told.', 'Takes notes. Use when: asked, or: told.'],
  ['\n  Takes notes.\n  Triggers: minutes', 'Takes notes. Triggers: minutes'],
  ['Takes notes.\nUse when: asked. See\nhttps://example.com', 'Takes notes. Use when: asked. See https://example.com'],
  ['Takes\n\tnotes.\n\n  Often.', 'Takes notes.\nOften.'],
  ['Takes notes. # keep it short', 'Takes notes.'],
  ['Takes notes  # keep it short', 'Takes notes'],
  ['Counts the # of rows in issue #12, or\n  #13', 'Counts the # of rows in issue #12, or #13'],
  ['"Ship it" means: release', '"Ship it" means: release'],
  ["'Ship it' or 'go'", "'Ship it' or 'go'"],
  ['"Says \\"hi\\": twice" # short', 'Says "hi": twice'],
  ["'It''s: fine'", "It's: fine"],
  ['"Takes\nnotes."', 'Takes notes.'],
  ['>- # folded\n  Use when: asked\n  # twice', 'Use when: asked # twice'],
  ['|\n\tOne.\n\tTwo.', 'One.\nTwo.'],
  ['[beta] *Takes* `notes`', '[beta] *Takes* `notes`'],
  ['> 5 rows', '> 5 rows'],
  ['x'.repeat(1068), 'x'.repeat(1068)],
])('a description is read as its author meant it (%#)', (written, description) => {
  expect(read(`name: notes\ndescription: ${written}\nlicense: MIT`).value).toEqual({ name: 'notes', description });
});

test.each([
  '  name: notes\n  description: Takes notes.',
  '{"name": "notes", "description": "Takes notes."}',
  'name: notes\nhint: "open\ntools: [a\ntools: b\ndescription: Takes notes.',
])('the header %j is read', (header) => {
  expect(read(header).value).toEqual({ name: 'notes', description: 'Takes notes.' });
});

test('a header that does not end within its limit is refused', () => {
  expect(read(`description: ${'x'.repeat(20_000)}`).message).toMatch(/ends within 16384 characters/);
});
