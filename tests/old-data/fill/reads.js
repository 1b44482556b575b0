const LISTS = `listApprovals listAudit listDeploymentRuns listFiles listFindings listGrants listMembers listMemoryStores
  listPolicyVersions listProviders listQuestions listSessionTokens listSkills listUsers listVaults listWebhooks
  getBaseline getPolicy getSearchService`;
const OF_SESSION = 'getSession listTurns listJobs listResources listThreads';

/** What the API says of a tenant, for a later release to repeat. */
export async function readAll(stack, { id: tenantId, http }, { records, stored, vault, edited }) {
  const reads = [];
  const read = async (name, sent = {}) => {
    const reply = await http.call(name, sent);
    reads.push({ name, sent, reply });
    return reply.data;
  };
  for (const name of LISTS.split(/\s+/)) await read(name);
  for (const { id } of await read('listAgents')) await read('listAgentVersions', { params: { id } });
  for (const { id } of await read('listEnvironments')) await read('listBuilds', { params: { id } });
  for (const { id } of await read('listDeployments')) await read('listTriggers', { params: { id } });
  // A running session's clock goes on.
  const atRest = "SELECT id FROM sessions WHERE tenant_id = $1 AND status <> 'running'";
  for (const { id } of await stack.sql(atRest, [tenantId])) {
    for (const name of OF_SESSION.split(' ')) await read(name, { params: { id } });
    await read('listEvents', { params: { id }, query: { extensions: true, limit: 1000 } });
  }
  for (const id of [edited.session, edited.fork]) await read('listCheckpoints', { params: { id } });
  for (const turn_id of edited.turns)
    await read('getDiff', { params: { id: edited.session }, query: { turn_id, path: 'version' } });
  for (const name of ['listMemories', 'listMemoryVersions']) await read(name, { params: { id: records.store } });
  await read('searchMemories', { params: { id: records.store }, query: { query: 'text' } });
  await read('listFindingReports', { params: { id: records.finding } });
  await read('listSkillVersions', { params: { id: stored.ids['/v1/skills'] } });
  await read('listCredentials', { params: { id: vault.id } });
  const today = new Date().toISOString().slice(0, 10);
  await read('getUsage', { query: { from: today, to: today } });
  return reads;
}
