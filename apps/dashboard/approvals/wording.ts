import type { Approval, ApprovalStatus, JudgedPart } from '#protocol';

export const STATUSES: Record<ApprovalStatus, { label: string; color: string }> = {
  pending: { label: 'Waiting', color: 'yellow' },
  allowed: { label: 'Allowed', color: 'green' },
  denied: { label: 'Denied', color: 'red' },
  expired: { label: 'Expired', color: 'gray' },
  cancelled: { label: 'Cancelled', color: 'gray' },
};

const DEEDS = new Map([
  ['bash', 'run a command'],
  ['monitor', 'start a monitor'],
  ['read', 'read a file'],
  ['write', 'write a file'],
  ['edit', 'edit a file'],
  ['glob', 'look for files'],
  ['grep', 'search files'],
  ['web_fetch', 'fetch a page'],
]);

export const deedOf = ({ tool }: Approval): string => DEEDS.get(tool) ?? `use ${tool}`;

export function summaryOf({ tool, input, parts }: Approval): string {
  return typeof input.command === 'string' ? input.command : (parts[0]?.text ?? tool);
}

export function causeOf({ source, rule, baseline }: JudgedPart): string {
  if (source === 'agent') return 'The agent is set to ask';
  if (source === 'unreadable') return 'Cannot be judged in advance';
  if (rule !== null) return `${baseline ? "Operator's rule" : 'Rule'} ${rule}`;
  return `${baseline ? "The operator's" : 'The'} policy asks by default`;
}
