import { Button } from '@mantine/core';
import { Signpost } from 'lucide-react';
import { Link } from 'react-router';
import { EmptyState } from './empty-state.tsx';
import { Page } from './page.tsx';

export function NotFound() {
  const home = (
    <Button component={Link} to="/">
      Go to the inbox
    </Button>
  );
  return (
    <Page title="Not found">
      <EmptyState icon={Signpost} title="There is nothing at this address" action={home}>
        Check the link, and that you are in the tenant that it belongs to.
      </EmptyState>
    </Page>
  );
}
