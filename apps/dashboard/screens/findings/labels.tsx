import { Badge } from '@mantine/core';
import type { Finding, FindingStatus, Severity } from '#protocol';

export const SEVERITIES: Record<Severity, string> = {
  critical: 'Critical',
  high: 'High',
  medium: 'Medium',
  low: 'Low',
  info: 'Info',
};

export const STATUSES: Record<FindingStatus, string> = {
  open: 'Open',
  confirmed: 'Confirmed',
  resolved: 'Resolved',
  accepted: 'Accepted',
  false_positive: 'False positive',
};

export const optionsOf = (labels: Record<string, string>) =>
  Object.entries(labels).map(([value, label]) => ({ value, label }));

const SEVERITY_TONES = { critical: 'red', high: 'red', medium: 'yellow', low: 'blue', info: 'gray' };

export function SeverityBadge({ severity }: { severity: Severity }) {
  return (
    <Badge color={SEVERITY_TONES[severity]} variant={severity === 'critical' ? 'filled' : 'light'} w={68} flex="none">
      {SEVERITIES[severity]}
    </Badge>
  );
}

export function StatusBadge({ status }: Pick<Finding, 'status'>) {
  return (
    <Badge color={status === 'resolved' ? 'green' : status === 'confirmed' ? 'yellow' : 'gray'}>
      {STATUSES[status]}
    </Badge>
  );
}
