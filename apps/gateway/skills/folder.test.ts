import { readFolder } from './folder.ts';

const PLAIN = '---\nname: pdf-tools\ndescription: Fills forms.\n---\nBody.\n';
const filesOf = (files) =>
  Object.entries(files).map(([path, content]) => ({ path, executable: false, content: Buffer.from(content) }));
const read = (files) => readFolder(filesOf(files));

describe('SKILL.md', () => {
  test.each([
    ['a BOM and CRLF', `\ufeff${PLAIN.replaceAll('\n', '\r\n')}`],
    ['UTF-16', Buffer.from(`\ufeff${PLAIN}`, 'utf16le')],
    ['blank lines and spaces', `\n\n${PLAIN.replaceAll('\n', '  \n')}`],
    ['spaces pasted from a web page', PLAIN.replaceAll(' ', '\u00a0')],
    ['no body or final newline', PLAIN.replace('\nBody.\n', '')],
    ['a title for a name', PLAIN.replace('pdf-tools', 'PDF Tools')],
    ['no name', PLAIN.replace('name: pdf-tools\n', '')],
    ['quotes', PLAIN.replace('Fills forms.', '"Fills forms."')],
    ['a folded description', PLAIN.replace('Fills forms.', '>\n  Fills\n  forms.')],
    ['a wrapped description', PLAIN.replace('Fills forms.', 'Fills\n  forms.')],
    ['other fields', PLAIN.replace('name:', 'argument-hint: [a] [b]\nmetadata:\n  version: 1\ntools:\n- Read\nname:')],
  ])('reads the same with %s', (_name, text) => {
    expect(read({ 'pdf_tools/SKILL.md': text })).toMatchObject({ name: 'pdf-tools', description: 'Fills forms.' });
  });

  test('an unquoted description keeps its colons and hashes', () => {
    const description = 'Use when: a form has field #2, or "$&"';
    expect(read({ 'SKILL.md': PLAIN.replace('Fills forms.', () => description) }).description).toBe(description);
  });

  test.each([
    ['# Only a body', /has no header/],
    ['---\nname: a\n---\n', /description: is required/],
    ['---\nname: a\ndescription: "open\n---\n', /not YAML.*line 3/],
    ['---\nname: 日本\ndescription: d\n---\n', /needs a name/],
    [Buffer.from(PLAIN.replace('Body', 'Grüße'), 'latin1'), /not text in UTF-8/],
  ])('is refused with the cause (%#)', (text, message) => {
    expect(() => read({ 'SKILL.md': text })).toThrow(message);
  });
});

describe('a folder', () => {
  test.each(['', 'pdf/', './pdf/', '../skills/pdf/', '/home/me/pdf/', 'C:\\skills\\pdf\\'])(
    'may be at "%s"',
    (root) => {
      const { files } = read({
        [`${root}skill.md`]: PLAIN,
        [`${root}examples/SKILL.md`]: 'An example.',
        [`${root}run.py`]: '#!/usr/bin/env python3',
        [`${root}.DS_Store`]: '',
        [`${root}.git/HEAD`]: '',
        '__MACOSX/._SKILL.md': '',
      });
      expect(files.map(({ path, executable }) => [path, executable])).toEqual([
        ['SKILL.md', false],
        ['examples/SKILL.md', false],
        ['run.py', true],
      ]);
    },
  );

  test.each([
    [['a/../x'], /outside the folder/],
    [['a/b\\..\\..\\x'], /outside the folder/],
    [['b/SKILL.md'], /holds 2 skills, in "a", "b"/],
    [['/etc/x'], /outside the folder/],
    [['a/x', 'a/./x'], /there twice/],
    [['a/x', 'a/x.md', 'a/x/y'], /both a file and a folder/],
    [['a/x\0'], /control character/],
    [[`a/${'x'.repeat(256)}`], /too long/],
  ])('may not hold %j', (paths, message) => {
    expect(() => read({ 'a/SKILL.md': PLAIN, ...Object.fromEntries(paths.map((path) => [path, ''])) })).toThrow(
      message,
    );
  });
});
