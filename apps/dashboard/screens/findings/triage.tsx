import { Card, Select, SimpleGrid, Textarea } from '@mantine/core';
import { FindingStatus, Severity, type Finding } from '#protocol';
import { Byline, Section } from '../../components/rows.tsx';
import { useTenant } from '../../data/tenant.ts';
import { Form, fieldErrorsOf } from '../../forms/form.tsx';
import { useEdit } from '../../forms/use-edit.ts';
import { VisibleText } from '../../text/visible-text.tsx';
import { optionsOf, SEVERITIES, STATUSES } from './labels.tsx';

export function Triage({ finding }: { finding: Finding }) {
  const { triaged_by, triaged_at, note } = finding;
  const { can } = useTenant();
  const byline =
    triaged_by && triaged_at ? (
      <Byline verb="Last triaged" actor={triaged_by} at={triaged_at} />
    ) : (
      'Nobody has triaged this yet.'
    );
  return (
    <Section title="Triage" description={byline}>
      {can('developer') ? (
        <TriageForm finding={finding} />
      ) : (
        note && (
          <Card p="lg">
            <VisibleText text={note} />
          </Card>
        )
      )}
    </Section>
  );
}

function TriageForm({ finding }: { finding: Finding }) {
  const [{ status, severity, note }, change, save] = useEdit({
    saved: finding,
    shown: ['status', 'severity', 'note'],
    valuesOf: (saved) => ({ status: saved.status, severity: saved.severity, note: saved.note ?? '' }),
    bodyOf: (body) => body,
    update: (api, id, patch) => api.triageFinding(id, patch),
    refresh: ['getFinding', 'listFindings'],
    done: 'The triage is saved.',
    onSuccess: (): void => save.follow(),
  });
  const errors = fieldErrorsOf(save.error, ['note']);
  return (
    <Card p="lg">
      <Form action={save} errors={errors} submit="Save triage" disabled={!save.dirty}>
        <SimpleGrid cols={2} spacing="xs">
          <Select
            label="Status"
            data={optionsOf(STATUSES)}
            allowDeselect={false}
            value={status}
            onChange={(value) => change('status', FindingStatus.parse(value))}
          />
          <Select
            label="Severity"
            data={optionsOf(SEVERITIES)}
            allowDeselect={false}
            value={severity}
            onChange={(value) => change('severity', Severity.parse(value))}
          />
        </SimpleGrid>
        <Textarea
          label="Note"
          placeholder="Optional"
          autosize
          minRows={2}
          value={note}
          error={errors.at.note}
          onChange={(event) => change('note', event.currentTarget.value)}
        />
      </Form>
    </Card>
  );
}
