import ipaddr from 'ipaddr.js';
import type { RateLimit } from '#store';

const TEN_THEN_ONE_A_MINUTE = { burst: 10, everySeconds: 60 };

/** One IPv6 subscriber has a whole /64 to choose from. */
function networkOf(address: string): string {
  if (!ipaddr.isValid(address)) return 'unknown';
  const parsed = ipaddr.process(address);
  return parsed instanceof ipaddr.IPv6 ? parsed.parts.slice(0, 4).join(':') : parsed.toString();
}

/** The email's bucket refills faster than one address can drain it, so an attacker locks out only their own address. */
export const signInLimits = (email: string, address: string): RateLimit[] => [
  { key: `guess ${email} ${networkOf(address)}`, ...TEN_THEN_ONE_A_MINUTE },
  { key: `guess ${email}`, burst: 30, everySeconds: 20 },
];

/** Correct passwords count too, since each costs a hash. */
export const addressLimit = (address: string): RateLimit => ({
  key: `address ${networkOf(address)}`,
  burst: 100,
  everySeconds: 1,
});

/** A separate limit for browsers in which this person has signed in before, which an attacker cannot use up. */
export const knownBrowserLimit = (personId: string): RateLimit => ({
  key: `return ${personId}`,
  ...TEN_THEN_ONE_A_MINUTE,
});

/**
 * Each new password costs a hash. The limit is per tenant, so that one tenant's admin cannot keep a person out of
 * another.
 */
export const newPasswordLimit = (action: 'accept' | 'change', email: string, tenantId: string): RateLimit => ({
  key: `${action} ${email} ${tenantId}`,
  burst: 10,
  everySeconds: 300,
});
