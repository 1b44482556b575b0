import { Injectable } from '@nestjs/common';
import { mcpHooks } from '#agent';
import { SEARCH_TOOLS } from '#protocol';
import type { Feature } from '../session/feature.ts';
import { McpCalls } from './calls.ts';
import { McpCatalogues } from './catalogues.ts';

@Injectable()
export class McpFeature implements Feature {
  constructor(
    private readonly catalogues: McpCatalogues,
    private readonly calls: McpCalls,
  ) {}

  hooks = () => mcpHooks;

  hasAttachments: Feature['hasAttachments'] = ({ agent }) => agent.mcp_servers.length > 0;

  prepare: Feature['prepare'] = (context) => this.catalogues.prepare(context);

  call: Feature['call'] = ({ call: { origin, name, input } }, context, next, services) => {
    if (origin?.type === 'mcp') return this.calls.run(origin, input, context, services);
    return name === SEARCH_TOOLS ? this.calls.search(input, context, services) : next();
  };
}
