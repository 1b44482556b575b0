import { listsHost } from '#policy';
import type { ImageReference } from '#protocol';
import type { TenantTx } from '#store';

export const LOGIN_VARIABLE = 'PADDOCK_REGISTRY_LOGIN';

/** Such a credential is for pulling alone. The session's commands get no placeholder for it. */
export const isRegistryLogin = ({ variable }: { variable: string }): boolean => variable.startsWith(LOGIN_VARIABLE);

/** `user:password`. A credential must list the registry, since whoever edits the environment chooses where it is sent. */
export async function loginFor(
  tx: TenantTx,
  vaultIds: readonly string[],
  { registry }: ImageReference,
): Promise<string | undefined> {
  const logins = (await tx.credentials.variables(vaultIds)).filter(isRegistryLogin);
  return logins
    .find(({ hosts }) => hosts !== null && listsHost(hosts, `https://${registry}`))
    ?.value()
    .trim();
}
