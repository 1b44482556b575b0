import { says } from '#testing';
import { crowd, equip, McpStandIn } from '../mcp/mcp.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';
import { HARNESS_CASES, realPrograms, textIn } from './programs.fixture.ts';

const stack = useStack({ settings: { PADDOCK_HARNESSES_DIR: realPrograms() } });

test.each(HARNESS_CASES.filter(({ harness }) => harness !== 'native'))(
  "$harness finds a large MCP server's tool by search, and the approval names that tool",
  async ({ harness, provider, paddock }) => {
    stack.model.portable = false;
    const hub = await McpStandIn.start({ style: '2026-07-28', page: () => ({ tools: crowd(117) }) });
    const { tenant, opening } = await equip(stack, { hub }, { asks: true, provider, paddock: { harness } });
    stack.model.script(
      paddock('search_tools', { query: 'refund' }),
      paddock('call_tool', { name: 'mcp__hub__refundOrder', arguments: { order: 7 } }),
      says('Done.'),
    );
    const session = await tenant.start('Refund it', opening);
    const approval = await session.approval();
    expect(approval).toMatchObject({ tool: 'mcp:hub/refundOrder', input: { order: 7 } });
    await session.decide(approval, 'allow');
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
    expect(await session.events('agent.mcp_tool_use')).toMatchObject([{ mcp_server_name: 'hub', name: 'refundOrder' }]);
    expect(hub.calls).toMatchObject([{ name: 'refundOrder', arguments: { order: 7 } }]);
    const last = textIn(stack.model.requests.at(-1));
    expect(last).toMatch(/Pays a customer back.*refundOrder ran/);
    expect(last).not.toContain('report_1');
  },
);
