import { networkProblem } from '#policy';
import { ApiError, type CredentialValidation } from '#protocol';
import type { UsableCredential } from '#store';
import { TokenSource, type RefreshContext } from './token-source.ts';
import { connectTo } from './connect.ts';
import { McpError } from './errors.ts';
import type { McpRequestOptions } from './http.ts';

/** Tests a credential by listing its server's tools, and refreshes the credential if needed. */
export async function probe(
  context: RefreshContext,
  credential: UsableCredential,
  bounds: Pick<McpRequestOptions, 'signal' | 'maxBytes'>,
): Promise<CredentialValidation> {
  const { id, vaultId, auth } = credential;
  if (auth.type === 'environment_variable')
    throw new ApiError(
      'invalid_request',
      'This credential is an environment variable, so it has no MCP server to try.',
    );
  const problem = networkProblem(auth.mcp_server_url, { type: 'unrestricted' }, context.policies);
  if (problem) throw new ApiError('address_refused', problem);

  const bearer = new TokenSource(context, credential);
  const connection = await connectTo(auth.mcp_server_url);
  const failure = await connection
    .list({ ...bounds, fetch: context.fetch, bearer })
    .then(
      () => null,
      (error: unknown): McpError['facts'] => {
        if (error instanceof McpError) return error.facts;
        if (bounds.signal.aborted) return {};
        throw error;
      },
    )
    .finally(() => void connection.close());
  const { refreshed } = bearer;
  const refreshResponse = refreshed && 'response' in refreshed ? refreshed.response : undefined;
  const retryable = refreshed?.status === 'connect_error' || /^(5|429)/.test(String(refreshResponse?.status_code));
  return {
    type: 'vault_credential_validation',
    credential_id: id,
    vault_id: vaultId,
    status: failure ? (failure.unauthorised && !retryable ? 'invalid' : 'unknown') : 'valid',
    has_refresh_token: auth.type === 'mcp_oauth' && auth.refresh !== null,
    mcp_probe: failure && { method: connection.method, http_response: failure.response ?? null },
    refresh: refreshed && { status: refreshed.status, http_response: refreshResponse ?? null },
    validated_at: new Date().toISOString(),
  };
}
