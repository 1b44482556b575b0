import { ExtraHeaders, invalidRequest, validate, type Provider, type UpdateProvider } from '#protocol';
import type { TenantTx } from '#store';

/** The extra headers after an update. A client cannot read stored values to resend them, so unnamed headers are kept. */
export async function patchHeaders(
  tx: TenantTx,
  current: Provider,
  { extra_headers: patch, base_url = current.base_url }: UpdateProvider,
): Promise<UpdateProvider['extra_headers']> {
  if (!patch) return patch;
  const named = Object.keys(patch).map((name) => name.toLowerCase());
  const kept = current.extra_header_names.filter((name) => !named.includes(name.toLowerCase()));
  const given = Object.fromEntries(Object.entries(patch).filter(([, value]) => value !== null));
  if (kept.length === 0) return given;
  if (base_url !== current.base_url)
    throw invalidRequest(`extra_headers: must set or remove ${kept.join(', ')} when base_url changes.`);
  const stored = (await tx.providers.usable()).find(({ id }) => id === current.id)?.secrets().extraHeaders;
  const headers = { ...Object.fromEntries(kept.map((name) => [name, stored?.[name]])), ...given };
  return validate(ExtraHeaders, headers, 'extra_headers');
}
