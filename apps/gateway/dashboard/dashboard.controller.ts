import { randomBytes } from 'node:crypto';
import { Controller, Get, NotFoundException, Param, Req, Res } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { ApiError } from '#protocol';
import { Service } from '../http/service.ts';
import { AssetCache, readBuilt } from './assets.ts';

/** Programs request these paths, so an unknown one gets a JSON error and not the dashboard's page. */
const NOT_PAGES = /^\/+(v1|docs|healthz|readyz|openapi\.json|assets|\.well-known)([/?]|$)/;

const noRoute = ({ method, url }: FastifyRequest) => new NotFoundException(`Cannot ${method} ${url}`);

@Controller()
export class DashboardController extends Service {
  private readonly assets = new AssetCache();

  @Get('/assets/:name')
  async asset(@Param('name') name: string, @Req() request: FastifyRequest, @Res() reply: FastifyReply): Promise<void> {
    const asset = await this.assets.get(name);
    if (!asset) throw noRoute(request);
    const gzipped = /\bgzip\b(?!;q=0(\.0*)?(,|$))/.test(String(request.headers['accept-encoding'])) && asset.gzipped;
    await reply
      .type(asset.type)
      .headers({
        'cache-control': asset.hashed ? 'public, max-age=31536000, immutable' : 'no-cache',
        vary: 'accept-encoding',
        ...(gzipped && { 'content-encoding': 'gzip' }),
      })
      .send(gzipped || asset.bytes);
  }

  /** Every other address is one of the dashboard's own routes. */
  @Get(['/', '/*'])
  async page(@Req() request: FastifyRequest, @Res() reply: FastifyReply): Promise<void> {
    if (NOT_PAGES.test(request.url) || !/text\/html|\*\/\*/.test(request.headers.accept ?? '*/*'))
      throw noRoute(request);
    const page = await readBuilt('index.html');
    if (!page) throw new ApiError('not_found', 'The dashboard is not built. Run `npm run build`. The API is at /docs.');
    const nonce = randomBytes(16).toString('base64');
    await reply
      .type('text/html; charset=utf-8')
      .headers({
        'content-security-policy': this.contentPolicy(nonce),
        'cross-origin-opener-policy': 'same-origin',
        'referrer-policy': 'same-origin',
      })
      .send(page.toString().replace('STYLE_NONCE', nonce));
  }

  private contentPolicy(nonce: string): string {
    // Older Safari does not count a WebSocket as 'self'. A content security policy cannot name an IPv6 address.
    const { origin, hostname } = new URL(this.publicUrl.value);
    const socket = hostname.startsWith('[') ? '' : ` ${origin.replace(/^http/, 'ws')}`;
    return [
      "default-src 'none'",
      "script-src 'self'",
      `style-src 'self' 'nonce-${nonce}'`,
      "img-src 'self' data:",
      "font-src 'self'",
      `connect-src 'self'${socket}`,
      "base-uri 'none'",
      "form-action 'self'",
      "frame-ancestors 'none'",
    ].join('; ');
  }
}
