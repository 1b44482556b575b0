import { Card, Select, SimpleGrid, Textarea } from '@mantine/core';
import { useState } from 'react';
import { FindingStatus, Severity, type Finding, type TriageFinding } from '#protocol';
import { VisibleText } from '../../components/visible-text.tsx';
import { useAction } from '../../data/queries.ts';
import { useTenant } from '../../data/tenant.ts';
import { Form, refusalOf } from '../../editing/form.tsx';
import { Byline, Section } from '../../editing/rows.tsx';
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
  // Only what was edited is sent, so that a colleague's change to another field stands.
  const [edits, setEdits] = useState<TriageFinding>({});
  const { status, severity, note } = { ...finding, ...edits };
  const edit = (some: TriageFinding): void => setEdits({ ...edits, ...some });
  const save = useAction((api) => api.triageFinding(finding.id, edits), {
    refresh: ['getFinding', 'listFindings'],
    done: 'The triage is saved.',
    inline: true,
    onSuccess: () => setEdits({}),
  });
  const refusal = refusalOf(save.error, ['note']);
  return (
    <Card p="lg">
      <Form
        action={save}
        refusal={refusal}
        submit="Save triage"
        disabled={Object.keys(edits).length === 0}
        onSubmit={save.mutate}
      >
        <SimpleGrid cols={2} spacing="xs">
          <Select
            label="Status"
            data={optionsOf(STATUSES)}
            allowDeselect={false}
            value={status}
            onChange={(value) => edit({ status: FindingStatus.parse(value) })}
          />
          <Select
            label="Severity"
            data={optionsOf(SEVERITIES)}
            allowDeselect={false}
            value={severity}
            onChange={(value) => edit({ severity: Severity.parse(value) })}
          />
        </SimpleGrid>
        <Textarea
          label="Note"
          placeholder="Optional"
          autosize
          minRows={2}
          value={note ?? ''}
          error={refusal.at.note}
          onChange={(event) => edit({ note: event.currentTarget.value })}
        />
      </Form>
    </Card>
  );
}
