import {
  Activity,
  Bot,
  Box,
  Brain,
  CalendarClock,
  ChartColumn,
  FileCode,
  Files,
  Flag,
  GraduationCap,
  Inbox,
  Laptop,
  MessagesSquare,
  ScrollText,
  Settings,
  ShieldCheck,
  UsersRound,
  Vault,
  type LucideIcon,
} from 'lucide-react';
import { lazy, type ComponentType } from 'react';
import type { Role } from '#protocol';
import { refreshAccount } from '../data/account.ts';

export interface Screen {
  /** The screen also gets every path below this one, and may hold `<Routes>` of its own. */
  path: string;
  label: string;
  icon: LucideIcon;
  group: 'Watch' | 'Configure' | 'Resources' | 'Manage';
  access: Role;
  load: () => Promise<{ default: ComponentType }>;
  Component: ComponentType;
}

function screen(
  path: string,
  label: string,
  icon: LucideIcon,
  group: Screen['group'],
  access: Role,
  load: Screen['load'],
): Screen {
  return { path, label, icon, group, access, load, Component: lazy(load) };
}

/** The screens, in the order of the navigation. */
export const SCREENS: Screen[] = [
  screen('/', 'Inbox', Inbox, 'Watch', 'viewer', () => import('./inbox/index.tsx')),
  screen('/sessions', 'Sessions', MessagesSquare, 'Watch', 'viewer', () => import('./sessions/index.tsx')),
  screen('/monitors', 'Monitors', Activity, 'Watch', 'viewer', () => import('./monitors/index.tsx')),
  screen('/findings', 'Findings', Flag, 'Watch', 'viewer', () => import('./findings/index.tsx')),
  screen('/policy', 'Policy', ShieldCheck, 'Configure', 'viewer', () => import('./policy/index.tsx')),
  screen('/agents', 'Agents', Bot, 'Configure', 'developer', () => import('./agents/index.tsx')),
  screen('/environments', 'Environments', Box, 'Configure', 'developer', () => import('./environments/index.tsx')),
  screen(
    '/deployments',
    'Deployments',
    CalendarClock,
    'Configure',
    'developer',
    () => import('./deployments/index.tsx'),
  ),
  screen('/apply', 'Apply', FileCode, 'Configure', 'developer', () => import('./apply/index.tsx')),
  screen('/vaults', 'Vaults', Vault, 'Resources', 'developer', () => import('./vaults/index.tsx')),
  screen('/files', 'Files', Files, 'Resources', 'viewer', () => import('./files/index.tsx')),
  screen('/skills', 'Skills', GraduationCap, 'Resources', 'developer', () => import('./skills/index.tsx')),
  screen('/memory', 'Memory', Brain, 'Resources', 'developer', () => import('./memory/index.tsx')),
  screen('/devices', 'Devices', Laptop, 'Resources', 'viewer', () => import('./devices/index.tsx')),
  screen('/users', 'End users', UsersRound, 'Manage', 'viewer', () => import('./users/index.tsx')),
  screen('/usage', 'Usage', ChartColumn, 'Manage', 'viewer', () => import('./usage/index.tsx')),
  screen('/audit', 'Audit', ScrollText, 'Manage', 'admin', () => import('./audit/index.tsx')),
  screen('/settings', 'Settings', Settings, 'Manage', 'admin', () => import('./settings/index.tsx')),
];

/**
 * Loads the screen at this address before the first render. React would otherwise hold a lazy screen back for 300 ms
 * once it has shown the fallback. If the load fails, the lazy screen tries again and reports it.
 */
export async function preloadScreen(pathname: string): Promise<void> {
  const first = SCREENS.find(({ path }) => path === `/${pathname.split('/')[1]}`);
  if (!first) return;
  // Every screen needs the account, which can be on its way meanwhile.
  refreshAccount().catch(() => {});
  const loaded = await first.load().catch(() => undefined);
  if (loaded) first.Component = loaded.default;
}
