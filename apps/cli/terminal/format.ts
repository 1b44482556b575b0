const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['min', 60],
] as const;

export const plural = (count: number, noun: string): string =>
  `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;

export function usd(amount: number): string {
  return `$${amount > 0 && amount < 0.1 ? amount.toLocaleString('en-US', { maximumSignificantDigits: 2 }) : amount.toFixed(2)}`;
}

/** Such as "3 min ago" or "in 2 h". */
export function relative(timestamp: string): string {
  const ahead = (Date.parse(timestamp) - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, seconds]) => Math.abs(ahead) >= seconds) ?? ['s', 1];
  const length = `${Math.round(Math.abs(ahead) / size)} ${unit}`;
  return ahead > 0 ? `in ${length}` : `${length} ago`;
}
