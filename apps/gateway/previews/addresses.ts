// A preview's origin is its secret label under PADDOCK_PREVIEW_DOMAIN, with the scheme and the port of the public URL.

const isLoopback = (host: string): boolean => /^(127(\.\d+){3}|\[::1\]|(.+\.)?localhost)$/.test(host);
const lastTwoLabels = (host: string): string => host.split('.').slice(-2).join('.');

export function previewOrigin(label: string, domain: string, publicUrl: string): string {
  const url = new URL(publicUrl);
  url.hostname = `${label}.${domain}`;
  return url.origin;
}

/** The label of the preview that a Host header names, if it names one. */
export function labelOf(host: string | undefined, domain: string): string | undefined {
  const [, label, rest] = /^(\d{1,5}-[\da-f]+)\.([^:]+?)\.?(:\d+)?$/.exec(host?.toLowerCase() ?? '') ?? [];
  return rest === domain ? label : undefined;
}

/** Why previews cannot be served under this domain, if they cannot. */
export function domainProblem(domain: string, publicUrl: string): string | undefined {
  const { hostname, protocol } = new URL(publicUrl);
  if (isLoopback(domain) && !isLoopback(hostname))
    return `A link under ${domain} would lead to its reader's own machine. The operator can set PADDOCK_PREVIEW_DOMAIN to a domain whose wildcard leads to the gateways.`;
  // Only over HTTPS does the login cookie have the prefix __Host-, which keeps a sibling domain from setting it.
  if (protocol === 'http:' && domain.includes('.') && lastTwoLabels(domain) === lastTwoLabels(hostname))
    return `Over plain HTTP, a page under ${domain} could set the cookies of ${hostname}. The operator can use HTTPS, or set PADDOCK_PREVIEW_DOMAIN to an unrelated domain.`;
  return undefined;
}
