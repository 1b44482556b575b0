// Mantine's components with the props that the screens keep repeating.
import { Anchor, Button, Text, type AnchorProps, type ButtonProps, type ElementProps } from '@mantine/core';
import { Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { TENANT_PARAMETER } from '#protocol';
import { useTenant } from '../data/tenant.ts';
import { VisibleText } from '../text/visible-text.tsx';

/** The `styles` of a field that holds code. */
export const MONOSPACE = { input: { fontFamily: 'var(--mantine-font-family-monospace)' } };

type PlainButtonProps = ButtonProps & ElementProps<'button', keyof ButtonProps>;

/** An action in a row or a page's header. */
export const SmallButton = (props: PlainButtonProps) => <Button size="xs" variant="default" {...props} />;

/** The main action of a page that lists things. */
export const NewButton = (props: PlainButtonProps) => <Button leftSection={<Plus size={15} />} {...props} />;

/** Adds fields to a form. */
export const AddFieldButton = (props: PlainButtonProps) => (
  <SmallButton w="fit-content" leftSection={<Plus size={14} />} {...props} />
);

/** A link inside a sentence. */
export const TextLink = (props: AnchorProps & { to: string; children: ReactNode }) => (
  <Anchor component={Link} inherit underline="always" {...props} />
);

/** A name that links to its page. */
export const NameLink = ({ to, ...name }: { to: string; text: string; code?: boolean }) => (
  <Anchor component={Link} to={to} inherit>
    <VisibleText {...name} />
  </Anchor>
);

/** A paragraph of secondary text. */
export const Hint = ({ children }: { children: ReactNode }) => (
  <Text size="sm" c="dimmed">
    {children}
  </Text>
);

/** A plain link to a route that sends a file, so that the browser streams the file to disk. */
export function DownloadButton({ path, ...button }: ButtonProps & { path: string }) {
  const href = `${path}?${TENANT_PARAMETER}=${useTenant().tenant.id}`;
  return <Button component="a" href={href} download size="xs" variant="default" {...button} />;
}
