import { describeAction } from './wording.ts';

const escalate = { hosts: ['a.test'], justification: 'Needed.' };

test.each([
  ['mcp:docs/find/all', {}, 'use find/all on the MCP server docs'],
  ['device:laptop/bash', {}, 'run a command on the device laptop'],
  ['custom:bash', { escalate }, 'use the custom tool bash'],
  ['bash', { escalate }, 'reach a blocked host'],
])('a card says what %s would do', (tool, input, deed) => {
  expect(describeAction({ tool, input, pushes: [] })).toBe(deed);
});
