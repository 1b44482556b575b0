import { Radio, Stack } from '@mantine/core';
import { Role } from '#protocol';

const ROLES: Record<Role, { label: string; description: string }> = {
  viewer: { label: 'Viewer', description: 'Reads sessions, approvals and usage' },
  approver: { label: 'Approver', description: 'Also answers approvals' },
  developer: { label: 'Developer', description: 'Also manages agents, environments and sessions' },
  admin: { label: 'Admin', description: 'Also changes the policy and these settings, and reads the audit trail' },
};

export const nameOfRole = (role: Role): string => ROLES[role].label;

export function RolePicker({ value, onChange }: { value: Role; onChange: (role: Role) => void }) {
  return (
    <Radio.Group label="Role" value={value} onChange={(role) => onChange(Role.parse(role))}>
      <Stack gap="xs" mt={6}>
        {Role.options.map((role) => (
          <Radio key={role} value={role} {...ROLES[role]} />
        ))}
      </Stack>
    </Radio.Group>
  );
}
