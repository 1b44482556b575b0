import { Badge, Card, Stack, Title } from '@mantine/core';
import { useThrottledValue } from '@mantine/hooks';
import { keepPreviousData } from '@tanstack/react-query';
import { Link } from 'react-router';
import { shorten, type Approval } from '#protocol';
import { STATUSES, summaryOf } from '../../approvals/wording.ts';
import { useRead } from '../../data/queries.ts';
import { tenantLink, useTenant } from '../../data/tenant.ts';
import { RelativeTime } from '../../text/time.tsx';
import { VisibleText } from '../../text/visible-text.tsx';
import classes from './inbox.module.css';

const SHOWN = 6;

/** Lists the latest answered approvals, so that the user can see what became of a card. */
export function Answered({ pending }: { pending: Approval[] }) {
  const { tenant } = useTenant();
  const version = useThrottledValue(`${pending.length} ${pending.at(-1)?.id}`, 1000);
  const { data } = useRead(
    ['listApprovals', version],
    (api) => api.listApprovals({ limit: SHOWN + Math.min(pending.length, 25) }),
    {
      placeholderData: keepPreviousData,
      gcTime: 0,
    },
  );
  const answered = data?.data.filter(({ status }) => status !== 'pending').slice(0, SHOWN) ?? [];
  if (answered.length === 0) return null;
  return (
    <Stack component="section" aria-label="Recently answered" gap="xs" mt="sm">
      <Title order={2} fz="sm" fw={550} c="dimmed" lts={0}>
        Recently answered
      </Title>
      <Card p={0}>
        {answered.map((approval) => (
          <Link key={approval.id} to={tenantLink(`/approvals/${approval.id}`, tenant.id)} className={classes.answered}>
            <Badge color={STATUSES[approval.status].color}>{STATUSES[approval.status].label}</Badge>
            <VisibleText code text={shorten(summaryOf(approval).replaceAll('\n', ' ↵ '), 64)} />
            <span>
              {approval.decided_by && (
                <>
                  <VisibleText text={shorten(approval.decided_by.name, 24)} /> ·{' '}
                </>
              )}
              <RelativeTime at={approval.decided_at ?? approval.created_at} />
            </span>
          </Link>
        ))}
      </Card>
    </Stack>
  );
}
