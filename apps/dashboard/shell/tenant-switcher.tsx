import { Menu, Text, UnstyledButton } from '@mantine/core';
import { Check, ChevronsUpDown } from 'lucide-react';
import { Link } from 'react-router';
import type { Membership } from '#protocol';
import { tenantLink, useTenant } from '../data/tenant.ts';
import { escapeHidden } from '../text/hidden-characters.ts';
import logo from '../theme/logo.svg';
import classes from './shell.module.css';

export function TenantSwitcher({ memberships }: { memberships: Membership[] }) {
  const { tenant: current } = useTenant();
  const name = escapeHidden(current.name);
  return (
    <Menu position="bottom-start" width={260}>
      <Menu.Target>
        <UnstyledButton className={`${classes.menu} ${classes.tenant}`} aria-label={`Tenant: ${name}`}>
          <img src={logo} alt="" width={26} height={26} />
          <Text component="span" fw={600} truncate flex={1}>
            {name}
          </Text>
          <ChevronsUpDown size={14} />
        </UnstyledButton>
      </Menu.Target>
      <Menu.Dropdown>
        <Menu.Label>Your tenants</Menu.Label>
        {memberships.map(({ tenant, member }) => (
          <Menu.Item
            key={tenant.id}
            component={Link}
            to={tenantLink('/', tenant.id)}
            rightSection={tenant.id === current.id && <Check size={14} />}
          >
            {escapeHidden(tenant.name)}
            <Text size="xs" c="dimmed">
              {tenant.suspended ? 'suspended' : member.role}
            </Text>
          </Menu.Item>
        ))}
      </Menu.Dropdown>
    </Menu>
  );
}
