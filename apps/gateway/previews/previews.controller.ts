import { Controller, Inject } from '@nestjs/common';
import { ApiError, invalidRequest } from '#protocol';
import { PROXY_PORT } from '#sandbox';
import { lockSession, refuseIfArchived, requireSandbox } from '#sessions';
import { Serves, type ApiRequest } from '../http/route.ts';
import { Service } from '../http/service.ts';
import { domainProblem, previewOrigin } from './addresses.ts';
import { SandboxPorts } from './sandbox-ports.ts';

@Controller()
export class PreviewsController extends Service {
  @Inject(SandboxPorts) private readonly ports!: SandboxPorts;

  @Serves('listPorts')
  async list({ caller, params, signal }: ApiRequest<'listPorts'>) {
    return { data: await this.ports.list({ tenantId: caller.tenantId, sessionId: params.id }, signal) };
  }

  @Serves('createPreview')
  async create(request: ApiRequest<'createPreview'>) {
    const { PADDOCK_PREVIEW_DOMAIN: domain } = this.settings;
    const { id: sessionId } = request.params;
    const { port, ttl_seconds: seconds } = request.body;
    if (port === PROXY_PORT)
      throw invalidRequest(`port: ${port} is the sandbox's own proxy, and cannot be previewed. Use another port.`);
    const problem = domainProblem(domain, this.publicUrl.value);
    if (problem) throw new ApiError('unsupported', `Previews are not set up. ${problem}`);
    return request.commit(async (tx) => {
      const log = await lockSession(tx, sessionId);
      refuseIfArchived(log);
      requireSandbox(log.session, 'A preview');
      const expiresAt = new Date(log.now.getTime() + seconds * 1000);
      const label = await tx.previews.create({ sessionId, port, credential: request.caller.credential, expiresAt });
      const expires_at = expiresAt.toISOString();
      request.audit(tx, 'preview.created', sessionId, { port, expires_at }, sessionId);
      return { url: `${previewOrigin(label, domain, this.publicUrl.value)}/`, expires_at };
    });
  }
}
