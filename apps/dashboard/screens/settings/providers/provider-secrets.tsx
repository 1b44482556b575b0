import { Checkbox, NativeSelect, PasswordInput, Textarea, TextInput } from '@mantine/core';
import { useState } from 'react';
import {
  credentialsTypeOf,
  isObject,
  parseJson,
  type CredentialsType,
  type Provider,
  type ProviderType,
  type CreateProvider,
} from '#protocol';
import { AddFieldButton, MONOSPACE } from '../../../components/controls.tsx';
import type { FieldErrors } from '../../../forms/field-errors.ts';
import { VERBATIM } from '../../../forms/form.tsx';

interface CredentialsField {
  name: string;
  label: string;
  placeholder?: string;
  secret?: true;
  optional?: true;
}

const CREDENTIALS: Record<CredentialsType, { label: string; fields: CredentialsField[] }> = {
  aws: {
    label: 'An AWS access key',
    fields: [
      { name: 'access_key_id', label: 'Access key ID' },
      { name: 'secret_access_key', label: 'Secret access key', secret: true },
      { name: 'session_token', label: 'Session token', secret: true, optional: true },
      { name: 'region', label: 'Region', placeholder: 'Optional: the one in the base URL', optional: true },
    ],
  },
  service_account: { label: 'A service account', fields: [] },
  oauth_client: {
    label: 'An OAuth client, as in Entra ID',
    fields: [
      {
        name: 'token_url',
        label: 'Token URL',
        placeholder: 'https://login.microsoftonline.com/TENANT/oauth2/v2.0/token',
      },
      { name: 'client_id', label: 'Client ID' },
      { name: 'client_secret', label: 'Client secret', secret: true },
      { name: 'scope', label: 'Scope', placeholder: 'https://cognitiveservices.azure.com/.default', optional: true },
    ],
  },
};

/** A provider's secrets as they are typed. One that is left blank stays as it is stored. */
export interface SecretFields {
  useCredentials: boolean;
  api_key: string;
  keyless: boolean;
  credentials: Partial<Record<string, string>>;
  keyFile: string;
  headers: string;
  body: string;
  dropExtras: boolean;
}

export const blankSecrets = (provider: Provider | undefined): SecretFields => ({
  useCredentials: Boolean(provider?.credentials_type),
  api_key: '',
  keyless: false,
  credentials: {},
  keyFile: '',
  headers: '',
  body: '',
  dropExtras: false,
});

export const secretPaths = (type: ProviderType): string[] => [
  'api_key',
  ...CREDENTIALS[credentialsTypeOf(type)].fields.map(({ name }) => `credentials.${name}`),
  ...(type === 'vertex' ? ['credentials'] : []),
  'extra_headers',
  'extra_body',
];

/** Throws in the format of the gateway's errors, so that the form shows the mistake at its field. */
function objectIn(text: string, field: string): Record<string, unknown> {
  const value = parseJson(text.trim());
  if (!isObject(value)) throw new Error(`${field}: must be a JSON object.`);
  return value;
}

function headersIn(text: string): Record<string, string> {
  const headers = new Map<string, string>();
  for (const [index, line] of text.split('\n').entries()) {
    if (!line.trim()) continue;
    const [, name = '', value] = /^\s*([^:\s]+)\s*:(.*)$/s.exec(line) ?? [];
    if (value === undefined || headers.has(name))
      throw new Error(`extra_headers: must have one "Name: value" a line, and each name once. See line ${index + 1}.`);
    headers.set(name, value);
  }
  return Object.fromEntries(headers);
}

export function secretsOf(secrets: SecretFields, type: ProviderType): Omit<CreateProvider, 'name' | 'type'> {
  const { useCredentials, api_key, keyless, keyFile, headers, body, dropExtras } = secrets;
  const kind = credentialsTypeOf(type);
  const typed = CREDENTIALS[kind].fields.flatMap(({ name }) =>
    secrets.credentials[name] ? [[name, secrets.credentials[name]]] : [],
  );
  const credentials = (): unknown =>
    kind === 'service_account'
      ? keyFile.trim() && objectIn(keyFile, 'credentials')
      : typed.length > 0 && { type: kind, ...Object.fromEntries(typed) };
  const left = dropExtras ? null : undefined;
  return {
    ...(keyless
      ? { api_key: null, credentials: null }
      : useCredentials
        ? { credentials: (credentials() || undefined) as CreateProvider['credentials'] }
        : { api_key: api_key || undefined }),
    extra_headers: headers.trim() ? headersIn(headers) : left,
    extra_body: body.trim() ? objectIn(body, 'extra_body') : left,
  };
}

/** The gateway adds the typed headers to the stored ones, so each header to remove must be sent as null. */
export function replacing(stored: string[], typed: Record<string, string>): Record<string, string | null> {
  const names = Object.keys(typed).map((name) => name.toLowerCase());
  const gone = stored.filter((name) => !names.includes(name.toLowerCase()));
  return { ...Object.fromEntries(gone.map((name) => [name, null])), ...typed };
}

interface SecretsProps {
  type: ProviderType;
  provider: Provider | undefined;
  secrets: SecretFields;
  errors: FieldErrors;
  onChange: (secrets: SecretFields) => void;
}

const SEALED = 'It is stored encrypted, and never shown again.';

function textProps(
  { secrets, errors, onChange }: SecretsProps,
  name: 'api_key' | 'keyFile' | 'headers' | 'body',
  path: string,
) {
  return {
    value: secrets[name],
    error: errors.at[path],
    onChange: (event: { currentTarget: { value: string } }) =>
      onChange({ ...secrets, [name]: event.currentTarget.value }),
  };
}

export function SignInFields(props: SecretsProps) {
  const { type, provider, secrets, errors, onChange } = props;
  const { useCredentials, keyless } = secrets;
  const kind = credentialsTypeOf(type);
  const stored = useCredentials ? provider?.credentials_type : provider?.has_api_key;
  const placeholder = stored && !keyless ? 'Leave it empty to keep the stored key' : undefined;
  const begun = Object.values(secrets.credentials).some(Boolean);
  return (
    <>
      {(useCredentials || ['bedrock', 'vertex', 'azure', 'openai_compatible'].includes(type)) && (
        <NativeSelect
          label="Sign in with"
          data={[
            { value: 'key', label: 'A key' },
            { value: 'credentials', label: CREDENTIALS[kind].label },
          ]}
          value={useCredentials ? 'credentials' : 'key'}
          onChange={(event) => onChange({ ...secrets, useCredentials: event.currentTarget.value === 'credentials' })}
        />
      )}
      {!useCredentials && (
        <PasswordInput
          label="API key"
          description={SEALED}
          placeholder={placeholder}
          autoComplete="new-password"
          disabled={keyless}
          aria-invalid={Boolean(errors.at.api_key)}
          {...textProps(props, 'api_key', 'api_key')}
        />
      )}
      {useCredentials && kind === 'service_account' && (
        <Textarea
          label="Key file"
          description={`Paste the whole JSON file. ${SEALED}`}
          placeholder={placeholder}
          rows={3}
          styles={MONOSPACE}
          disabled={keyless}
          {...VERBATIM}
          {...textProps(props, 'keyFile', 'credentials')}
        />
      )}
      {useCredentials &&
        CREDENTIALS[kind].fields.map(({ name, label, secret, optional, ...field }) => {
          const Input = secret ? PasswordInput : TextInput;
          return (
            <Input
              key={name}
              label={label}
              placeholder={stored && !begun ? placeholder : (field.placeholder ?? (optional && 'Optional'))}
              required={!optional && (begun || !stored)}
              disabled={keyless}
              {...VERBATIM}
              autoComplete={secret ? 'new-password' : 'off'}
              value={secrets.credentials[name] ?? ''}
              error={errors.at[`credentials.${name}`]}
              onChange={(event) =>
                onChange({ ...secrets, credentials: { ...secrets.credentials, [name]: event.currentTarget.value } })
              }
            />
          );
        })}
      {(provider?.has_api_key || provider?.credentials_type) && (
        <Checkbox
          label="Remove the stored key"
          checked={keyless}
          onChange={() => onChange({ ...secrets, keyless: !keyless })}
        />
      )}
    </>
  );
}

export function ExtraFields(props: SecretsProps) {
  const { provider, secrets, onChange } = props;
  const { extra_header_names: headers = [], extra_body_names: fields = [] } = provider ?? {};
  const hasAny = headers.length + fields.length > 0;
  const about = (names: string[], typing: string) =>
    names.length > 0 ? `Stored: ${names.join(', ')}. ${typing}` : SEALED;
  const area = { autosize: true, minRows: 2, styles: MONOSPACE, ...VERBATIM };
  const [shown, setShown] = useState(hasAny);
  if (!shown) {
    return <AddFieldButton onClick={() => setShown(true)}>Send more with each request</AddFieldButton>;
  }
  return (
    <>
      <Textarea
        label="Extra headers"
        description={about(headers, 'Those that you do not type stay.')}
        placeholder="X-Team: payments"
        autoFocus={!hasAny}
        {...area}
        {...textProps(props, 'headers', 'extra_headers')}
      />
      <Textarea
        label="Extra body fields"
        description={about(fields, 'What you type replaces them.')}
        placeholder='{"temperature": 0.2}'
        {...area}
        {...textProps(props, 'body', 'extra_body')}
      />
      {hasAny && (
        <Checkbox
          label="Remove the stored headers and fields"
          checked={secrets.dropExtras}
          onChange={() => onChange({ ...secrets, dropExtras: !secrets.dropExtras })}
        />
      )}
    </>
  );
}
