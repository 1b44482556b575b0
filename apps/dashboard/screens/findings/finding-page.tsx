import { Anchor, Button, Card, Group, Stack, Text, Title } from '@mantine/core';
import { useDisclosure } from '@mantine/hooks';
import { Link, useNavigate, useParams } from 'react-router';
import type { Finding, FindingClaim, FindingReport } from '#protocol';
import { ConfirmButton } from '../../components/confirm.tsx';
import { LoadingPage, Page } from '../../components/page.tsx';
import { PagedRows, Row, Section } from '../../components/rows.tsx';
import { useAction, usePagedList, useRead } from '../../data/queries.ts';
import { useTenant } from '../../data/tenant.ts';
import { Command } from '../../text/command.tsx';
import { formatCount, formatTime } from '../../text/format.ts';
import { Markdown } from '../../text/markdown.tsx';
import { VisibleText } from '../../text/visible-text.tsx';
import { SeverityBadge, StatusBadge } from './labels.tsx';
import { Triage } from './triage.tsx';

const BACK = { to: '/findings', label: 'Findings' };

export function FindingPage() {
  const { id = '' } = useParams();
  const query = useRead(['getFinding', id], (api) => api.getFinding(id));
  if (query.data) return <FindingDetails key={id} finding={query.data} />;
  return <LoadingPage title="Finding" back={BACK} query={query} />;
}

function FindingDetails({ finding }: { finding: Finding }) {
  const { id, title, severity, status, target, confidence, occurrences } = finding;
  const navigate = useNavigate();
  const { can } = useTenant();
  const reports = usePagedList(['listFindingReports', id, occurrences], (api, page) =>
    api.listFindingReports(id, { page }),
  );
  const remove = useAction((api) => api.deleteFinding(id), {
    refresh: ['listFindings'],
    done: 'The finding is deleted.',
    inline: true,
    onSuccess: () => void navigate(BACK.to),
  });
  const about = (
    <Stack gap={8} mt={4}>
      <Group gap={6}>
        <SeverityBadge severity={severity} />
        <StatusBadge status={status} />
        {finding.category && <FilterLink name="category" value={finding.category} />}
        {finding.tags.map((tag) => (
          <FilterLink key={tag} name="tag" value={tag} />
        ))}
        {confidence !== null && (
          <Text span size="sm">
            {Math.round(confidence * 100)}% confident
          </Text>
        )}
      </Group>
      {target && <VisibleText code text={target} />}
    </Stack>
  );
  const actions = can('developer') && (
    <ConfirmButton verb="Delete" noun="finding" onConfirm={remove.mutateAsync}>
      This cannot be undone. If an agent reports it again, it comes back as new; mark it as a false positive to keep it
      closed.
    </ConfirmButton>
  );
  return (
    <Page title={title} back={BACK} description={about} actions={actions}>
      <Card p="lg">
        <Claim claim={finding} order={2} />
      </Card>
      <Triage finding={finding} />
      <Section
        title="Reports"
        description={`Submitted ${occurrences === 1 ? 'once' : formatCount(occurrences, 'time')}, first on ${formatTime(finding.created_at)}.`}
      >
        <PagedRows list={reports} empty={<Text c="dimmed">The sessions that submitted it have been deleted.</Text>}>
          {(report) => <ReportRow key={report.id} report={report} />}
        </PagedRows>
      </Section>
    </Page>
  );
}

function FilterLink({ name, value }: { name: 'category' | 'tag'; value: string }) {
  return (
    <Anchor component={Link} to={`/findings?${name}=${encodeURIComponent(value)}`} size="sm" mx={2}>
      <VisibleText text={name === 'tag' ? `#${value}` : value} />
    </Anchor>
  );
}

function Claim({ claim: { description, evidence, remediation }, order }: { claim: FindingClaim; order: 2 | 3 }) {
  return (
    <Stack gap="xs">
      <Markdown text={description} />
      {evidence.length > 0 && (
        <Title order={order} mt="xs">
          Evidence
        </Title>
      )}
      {evidence.map((text) => (
        <Command key={text} text={text} />
      ))}
      {remediation && (
        <>
          <Title order={order} mt="xs">
            Remediation
          </Title>
          <Markdown text={remediation} />
        </>
      )}
    </Stack>
  );
}

function ReportRow({ report }: { report: FindingReport }) {
  const [opened, { toggle }] = useDisclosure();
  return (
    <Row
      title={formatTime(report.created_at)}
      badges={<SeverityBadge severity={report.severity} />}
      actions={
        <>
          <Button size="xs" variant="subtle" color="gray" aria-expanded={opened} onClick={toggle}>
            {opened ? 'Hide' : 'Show'} text
          </Button>
          <Button size="xs" variant="default" component={Link} to={`/sessions/${report.session_id}`}>
            Open session
          </Button>
        </>
      }
    >
      {opened && <Claim claim={report} order={3} />}
    </Row>
  );
}
