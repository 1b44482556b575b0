import { Tabs } from '@mantine/core';
import type { ReactNode } from 'react';
import { Navigate, useNavigate, useParams } from 'react-router';
import classes from './components.module.css';

export interface RouteTab {
  /** Below `root`. Empty for the first tab. */
  path: string;
  label: string;
  content: ReactNode;
}

/** Tabs with an address each, for a route that ends in `/*`. A false entry is a tab that this reader does not get. */
export function RouteTabs({ root, tabs }: { root: string; tabs: (RouteTab | false)[] }) {
  const navigate = useNavigate();
  const { '*': path = '' } = useParams();
  const shown = tabs.filter((tab) => tab !== false);
  const current = shown.find((tab) => tab.path === path);
  if (!current) return <Navigate to={root} replace />;
  const addressOf = (tab: RouteTab): string => (tab.path ? `${root}/${tab.path}` : root);
  return (
    <Tabs
      value={addressOf(current)}
      onChange={(to) => void navigate(to ?? root)}
      classNames={{ list: classes.tabs, tab: classes.tab }}
    >
      <Tabs.List mb="lg">
        {shown.map((tab) => (
          <Tabs.Tab key={tab.path} value={addressOf(tab)}>
            {tab.label}
          </Tabs.Tab>
        ))}
      </Tabs.List>
      <Tabs.Panel key={current.path} value={addressOf(current)}>
        {current.content}
      </Tabs.Panel>
    </Tabs>
  );
}
