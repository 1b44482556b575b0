import ipaddr from 'ipaddr.js';
import type { RateLimit } from '#store';

const FEW = { burst: 10, everySeconds: 60 };

/** One IPv6 subscriber has a whole /64 to choose from. */
function networkOf(address: string): string {
  if (!ipaddr.isValid(address)) return 'unknown';
  const parsed = ipaddr.process(address);
  return parsed instanceof ipaddr.IPv6 ? parsed.parts.slice(0, 4).join(':') : parsed.toString();
}

/** The email's own allowance fills faster than one address can drain it, so one stranger locks out only their address. */
export const guessLimits = (email: string, address: string): RateLimit[] => [
  { key: `guess ${email} ${networkOf(address)}`, ...FEW },
  { key: `guess ${email}`, burst: 30, everySeconds: 20 },
];

/** Spent on right passwords too, since each costs a hash. */
export const addressLimit = (address: string): RateLimit => ({
  key: `address ${networkOf(address)}`,
  burst: 100,
  everySeconds: 1,
});

/** For the browsers in which this person has signed in before, which no stranger can spend. */
export const knownBrowserLimit = (personId: string): RateLimit => ({ key: `return ${personId}`, ...FEW });

/** Each choice costs a hash. It is counted by tenant, so that one tenant's admin cannot keep a person from joining another. */
export const newPasswordLimit = (way: 'accept' | 'change', email: string, tenantId: string): RateLimit => ({
  key: `${way} ${email} ${tenantId}`,
  burst: 10,
  everySeconds: 300,
});
