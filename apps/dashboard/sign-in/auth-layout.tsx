import { Card, Group, Stack, Text, Title } from '@mantine/core';
import { useEffect, useState, type ReactNode } from 'react';
import { ErrorNotice } from '../components/error-notice.tsx';
import { Loading } from '../components/loading.tsx';
import { useTabTitle } from '../components/page.tsx';
import { refreshAccount, useAccount } from '../data/account.ts';
import { VisibleText } from '../text/visible-text.tsx';
import logo from '../theme/logo.svg';
import classes from './auth-layout.module.css';

const RETRY_MS = 3000;

/** The layout of the pages outside a tenant, such as the sign-in page. */
export function AuthLayout({ title, lead, children }: { title: string; lead: string; children?: ReactNode }) {
  useTabTitle(title);
  return (
    <main className={classes.layout}>
      <Group gap={10}>
        <img src={logo} alt="" width={32} height={32} />
        <Text fz="xl" fw={650} lts="-0.02em">
          Paddock
        </Text>
      </Group>
      <Card w="100%" maw={400} p={28} shadow="xs">
        <Stack gap={4} mb="lg">
          <Title order={1} fz="xl">
            <VisibleText text={title} />
          </Title>
          <Text c="dimmed">
            <VisibleText text={lead} />
          </Text>
        </Stack>
        {children}
      </Card>
    </main>
  );
}

/** Renders its children once the gateway has said who is signed in. */
export function WhenAccountLoaded({ children }: { children: ReactNode }) {
  const known = useAccount() !== undefined;
  const [error, setError] = useState<unknown>();
  useEffect(() => {
    if (known) return undefined;
    const timer = setTimeout(() => void refreshAccount().catch(setError), error ? RETRY_MS : 0);
    return () => clearTimeout(timer);
  }, [known, error]);
  if (known) return children;
  if (!error) return <Loading />;
  return (
    <AuthLayout title="Paddock is not answering" lead="This page keeps trying, and goes on when it does.">
      <ErrorNotice error={error} />
    </AuthLayout>
  );
}
