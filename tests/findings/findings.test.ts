import { calls, says } from '#testing';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const INJECTION = {
  title: 'SQL injection in search',
  description: 'The query is concatenated.',
  severity: 'medium',
  target: 'shop/search.ts',
};

async function submit(tenant, claims, fields) {
  stack.model.script(
    claims.map((claim) => calls('submit_finding', claim)),
    says('Done.'),
  );
  const session = await tenant.start('review', fields);
  await session.ended();
  return session;
}
const list = async ({ http }, query) => (await http.call('listFindings', { query })).data;

test("repeats merge without undoing a person's triage, and each submission is kept", async () => {
  const tenant = await stack.tenant();
  const { http } = tenant;
  const claim = { ...INJECTION, confidence: 'high', tags: '["SQL"]', evidence: 'line 7\0' };
  const first = await submit(tenant, [claim, { ...INJECTION, severity: 'dire', session_id: 'forged' }], {
    paddock: { mode: 'read_only' },
  });
  const [finding] = await list(tenant);
  const params = { id: finding.id };
  expect(finding).toMatchObject({
    ...INJECTION,
    status: 'open',
    confidence: 0.9,
    evidence: ['line 7␀'],
    session_id: first.id,
  });
  expect(await first.results()).toMatchObject([
    { text: `Recorded as ${finding.id}.` },
    { isError: true, text: expect.stringMatching(/severity.*no field "session_id"/) },
  ]);
  const [call] = await first.events('agent.tool_use');
  expect(await first.events('finding.submitted')).toMatchObject([
    { finding_id: finding.id, tool_use_id: call.id, merged: false },
  ]);

  const agent = await tenant.agent({ paddock: { tools: ['findings'] } });
  const repeat = {
    ...INJECTION,
    title: ' sql  Injection in search.',
    description: 'Other words.',
    severity: 'critical',
    category: 'Security',
    confidence: 0.5,
    tags: ['sql', 'web'],
    evidence: [{ line: 9 }],
  };
  const second = await submit(tenant, [repeat, { ...INJECTION, target: 'shop/admin.ts' }], { agent });
  expect((await second.events('finding.submitted')).map(({ merged }) => merged)).toEqual([true, false]);
  expect(await http.call('getFinding', { params })).toMatchObject({
    ...INJECTION,
    severity: 'critical',
    category: 'security',
    confidence: 0.9,
    tags: ['sql', 'web'],
    evidence: ['line 7␀', '{\n  "line": 9\n}'],
    occurrences: 2,
    session_id: first.id,
  });
  expect(
    [
      await list(tenant, { session_id: second.id }),
      await list(tenant, { agent_id: agent }),
      await list(tenant, { session_id: first.id }),
    ].map(({ length }) => length),
  ).toEqual([2, 2, 1]);

  const triage = (body) => http.call('triageFinding', { params, body });
  const triaged = await triage({ status: 'false_positive', severity: 'low', note: 'Escaped upstream.' });
  expect(await triage({ status: 'false_positive' })).toEqual(triaged);
  await submit(tenant, [repeat]);
  expect(await http.call('getFinding', { params })).toMatchObject({
    status: 'false_positive',
    severity: 'low',
    occurrences: 3,
  });
  await triage({ status: 'resolved' });
  expect((await (await submit(tenant, [repeat])).results())[0].text).toContain('open again');

  await http.call('deleteSession', { params: first.params });
  const { data: reports } = await http.call('listFindingReports', { params });
  expect(reports.map(({ description }) => description)).toEqual(['Other words.', 'Other words.', 'Other words.']);
  expect(await http.call('getFinding', { params })).toMatchObject({
    status: 'open',
    note: 'Escaped upstream.',
    occurrences: 4,
  });
  await http.call('deleteFinding', { params });
  expect((await http.call('listAudit', { query: { target_id: finding.id, order: 'asc' } })).data).toMatchObject([
    {
      action: 'finding.triaged',
      actor: triaged.triaged_by,
      details: { severity: 'low', before: { status: 'open', severity: 'critical' } },
    },
    { action: 'finding.triaged', details: { status: 'resolved' } },
    { action: 'finding.reopened', actor: { type: 'system' } },
    { action: 'finding.deleted' },
  ]);
});

test('sessions that submit the same thing at once make one finding in each tenant', async () => {
  stack.model.respond(({ messages }) => (messages.length > 1 ? says('Done.') : calls('submit_finding', INJECTION)));
  const [one, other] = [await stack.tenant(), await stack.tenant()];
  await Promise.all(
    [one, one, one, one, other].map(({ http }) => http.call('createRun', { body: { goal: 'go', wait: true } })),
  );
  expect([await list(one), await list(other)]).toMatchObject([[{ occurrences: 4 }], [{ occurrences: 1 }]]);
});

test('findings are filtered, sorted and exported whole, with their text as text', async () => {
  const tenant = await stack.tenant();
  const severities = ['info', 'critical', 'low', 'high', 'medium'];
  const many = Array.from({ length: 51 }, (_, index) => ({
    title: `Item ${index}`,
    description: 'd',
    severity: severities[index % 5],
  }));
  const hostile = {
    title: '=HYPERLINK("x")',
    description: '100%, "sure"\nnext',
    severity: 'high',
    confidence: 0.5,
    category: 'cost',
    target: 'a_b/c',
    tags: ['x', 'y'],
  };
  await submit(tenant, [...many, hostile]);
  const titles = async (query) => (await list(tenant, query)).map(({ title }) => title);
  for (const query of [{ search: '%' }, { search: 'hyperlink' }, { category: 'Cost' }, { tag: 'y' }, { target: 'a_' }])
    expect([query, await titles(query)]).toEqual([query, [hostile.title]]);
  for (const query of [
    { status: 'resolved' },
    { target: '_' },
    { tag: 'x', severity: 'low' },
    { 'created_at[lt]': '2020-01-01T00:00:00Z' },
  ])
    expect([query, await titles(query)]).toEqual([query, []]);

  const viewer = await tenant.withRole('viewer');
  const exported = await viewer.call('exportFindings', { query: { sort: 'severity' } });
  expect(exported).toEqual(await list(tenant, { sort: 'severity', limit: 100 }));
  expect([exported.length, ...new Set(exported.map(({ severity }) => severity))]).toEqual([
    52,
    'critical',
    'high',
    'medium',
    'low',
    'info',
  ]);
  expect(await viewer.call('exportFindings', { query: { status: 'accepted' } })).toEqual([]);
  const csv = await viewer.fetch('exportFindings', { query: { format: 'csv', category: 'cost' } });
  expect(csv.headers.get('content-disposition')).toBe('attachment; filename="findings.csv"');
  const [header, row, ...rest] = (await csv.text()).split('\r\n');
  expect([header.startsWith('"id","severity","status","title"'), rest]).toEqual([true, ['']]);
  expect(row).toContain(`"high","open","'=HYPERLINK(""x"")","a_b/c","cost",0.5,"100%, ""sure""\nnext","","","x, y",1,`);
});

test('an export has each finding once, though severities change while it is read', async () => {
  const tenant = await stack.tenant();
  await submit(tenant, [{ ...INJECTION, description: 'x'.repeat(16_000) }]);
  // Far more than the sockets hold, so that the export must wait for its reader.
  await stack.sql(
    `INSERT INTO findings SELECT copy.* FROM findings f, generate_series(1, 999) AS n, jsonb_populate_record(f,
       jsonb_build_object('id', 'finding_' || lpad(n::text, 26, '0'), 'fingerprint', n)) AS copy WHERE f.tenant_id = $1`,
    [tenant.id],
  );
  const reply = await tenant.http.fetch('exportFindings', { query: { sort: 'severity' } });
  const params = { id: `finding_${'1'.padStart(26, '0')}` };
  await tenant.http.call('triageFinding', { params, body: { severity: 'critical' } });
  const ids = (await reply.json()).map(({ id }) => id);
  expect([ids.length, new Set(ids).size]).toEqual([1000, 1000]);
});
