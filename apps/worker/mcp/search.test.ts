import { findTools } from './search.ts';

const tool = (server, name, description, ...fields) => ({
  server,
  tool: name,
  description,
  inputSchema: { type: 'object', properties: Object.fromEntries(fields.map((field) => [field, {}])) },
});
const tools = [
  tool('code', 'list_issues', 'List the issues of a repository.'),
  tool('code', 'create_issue', 'Open a new issue in a repository.'),
  tool('code', 'add_issue_comment', 'Comment on an issue.'),
  tool('code', 'mergePullRequest', '', 'squash'),
  tool('chat', 'post', 'Send a message to a channel.'),
  tool('mail', 'post', 'Send a message by email.'),
  tool('wetter', 'vorhersage', '查询城市的天气预报'),
  tool('odd', '+', ''),
];
const first = async (query) => JSON.parse((await findTools(tools, { query }, 10_000)).split('\n')[0]).name;

test.each([
  ['create an issue', 'mcp__code__create_issue'],
  ['issue comments', 'mcp__code__add_issue_comment'],
  ['merge pull requests', 'mcp__code__mergePullRequest'],
  ['squash', 'mcp__code__mergePullRequest'],
  ['chanel', 'mcp__chat__post'],
  ['mail post', 'mcp__mail__post'],
  ['mcp__chat__post', 'mcp__chat__post'],
  ['天气', 'mcp__wetter__vorhersage'],
  ['+', expect.stringMatching(/^mcp__odd__/)],
])('%j finds its tool first', async (query, name) => {
  expect(await first(query)).toEqual(name);
});

test.each([undefined, 'report'])('the pages for the query %j are short, and leave out no tool', async (query) => {
  const many = Array.from({ length: 117 }, (_, index) => tool('hub', `report_${index}`, 'Reports. '.repeat(30)));
  const seen = [];
  for (let offset = 0; offset >= 0;) {
    const page = await findTools(many, { query, offset }, 1200);
    expect(page.length).toBeLessThan(1350);
    seen.push(...page.match(query ? /(?<="name":"mcp__hub__)\w+/g : /(?<=mcp__hub__)\w+/g));
    offset = Number(/the offset (\d+)/.exec(page)?.[1] ?? -1);
  }
  expect(seen.toSorted()).toEqual(many.map((each) => each.tool).toSorted());
});
