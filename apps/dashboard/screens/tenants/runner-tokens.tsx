import { Button, TextInput } from '@mantine/core';
import { KeyRound } from 'lucide-react';
import { runnerCommand, type CreateRunnerToken, type NewRunnerToken, type RunnerToken } from '#protocol';
import { ConfirmButton } from '../../components/confirm.tsx';
import { EmptyState } from '../../components/empty-state.tsx';
import { PagedRows, Row, Section } from '../../components/rows.tsx';
import { useAction, usePagedList } from '../../data/queries.ts';
import { bindFields, Dialog, Form, useDialog, useValues, type FormCallbacks } from '../../forms/form.tsx';
import { SecretDialog, type OneTimeSecret } from '../../forms/secret-dialog.tsx';
import { RelativeTime } from '../../text/time.tsx';
import { VisibleText } from '../../text/visible-text.tsx';

export function RunnerTokens() {
  const list = usePagedList(['listRunnerTokens'], (api, page) => api.listRunnerTokens({ page }));
  const form = useDialog();
  const secret = useDialog<OneTimeSecret>();
  const empty = (
    <EmptyState icon={KeyRound} title="No tokens">
      Create one to add a machine. The gateway's own PADDOCK_RUNNER_TOKEN is not listed here.
    </EmptyState>
  );
  function created({ name, pool, token }: NewRunnerToken): void {
    form.close();
    const advice = `Run this on each machine that should serve the pool ${pool}. It holds the token.`;
    secret.open({ title: `${name} is ready`, label: 'Command', value: runnerCommand(location.origin, token), advice });
  }
  return (
    <Section
      title="Tokens"
      description="A token admits any number of runners to one pool."
      action={<Button onClick={() => form.open()}>New token</Button>}
    >
      <PagedRows list={list} empty={empty}>
        {(token) => <TokenRow key={token.id} {...token} />}
      </PagedRows>
      <Dialog of={form} title="New runner token">
        <TokenForm onSaved={created} onCancel={form.close} />
      </Dialog>
      <SecretDialog of={secret} />
    </Section>
  );
}

function TokenForm({ onSaved, onCancel }: FormCallbacks<NewRunnerToken>) {
  const [values, change] = useValues<CreateRunnerToken>({ name: '', pool: 'default' });
  const create = useAction((api) => api.createRunnerToken(values), {
    refresh: ['listRunnerTokens'],
    inline: true,
    onSuccess: onSaved,
  });
  const { errors, field } = bindFields(values, change, create.error, ['name', 'pool']);
  return (
    <Form action={create} errors={errors} submit="Create token" onCancel={onCancel}>
      <TextInput label="Name" required autoComplete="off" data-autofocus {...field('name')} />
      <TextInput
        label="Pool"
        description="Its runners get the sessions, and so the files, of every tenant in this pool."
        required
        autoComplete="off"
        {...field('pool')}
      />
    </Form>
  );
}

function TokenRow({ id, name, pool, created_at }: RunnerToken) {
  const revoke = useAction((api) => api.deleteRunnerToken(id), { refresh: ['listRunnerTokens'], inline: true });
  return (
    <Row
      title={<VisibleText text={name} />}
      detail={
        <>
          Pool {pool} · created <RelativeTime at={created_at} />
        </>
      }
      actions={
        <ConfirmButton verb="Revoke" noun="token" name={name} onConfirm={revoke.mutateAsync}>
          Its runners are disconnected. Their workspaces are out of reach until you start them with another token for
          this pool.
        </ConfirmButton>
      }
    />
  );
}
