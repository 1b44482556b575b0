import { api } from '#protocol';
import type { PublicUrl } from '../../http/public-url.ts';

/**
 * Each realm has its own. With a shared one, a tenant's issuer could pass a visitor on to another issuer, and would then
 * be handed that one's code.
 */
export const redirectUri = ({ value }: PublicUrl, realm: string): string =>
  value + api.finishOidc.path.replace(':tenant', realm);
