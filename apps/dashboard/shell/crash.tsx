import { Box, Button } from '@mantine/core';
import { TriangleAlert } from 'lucide-react';
import { Component, type ReactNode } from 'react';
import { useRouteError } from 'react-router';
import { messageOf } from '#protocol';
import { EmptyState } from '../components/empty-state.tsx';
import { VisibleText } from '../text/visible-text.tsx';

function Failure({ error }: { error: unknown }) {
  return (
    <Box role="alert" maw={640} mx="auto" p="xl">
      <EmptyState
        icon={TriangleAlert}
        title="This page stopped working"
        action={<Button onClick={() => location.reload()}>Reload</Button>}
      >
        <p>Your agents are not affected. If Paddock was just upgraded, a reload gets the new dashboard.</p>
        <VisibleText code text={messageOf(error)} />
      </EmptyState>
    </Box>
  );
}

export const Crash = () => <Failure error={useRouteError()} />;

interface BoundaryState {
  path: string;
  failure: { error: unknown } | null;
}

/** Keeps the navigation working when a screen throws, and starts afresh at another path. */
export class ScreenBoundary extends Component<{ path: string; children: ReactNode }, BoundaryState> {
  override state: BoundaryState = { path: this.props.path, failure: null };

  static getDerivedStateFromError = (error: unknown) => ({ failure: { error } });

  static getDerivedStateFromProps = ({ path }: { path: string }, caught: BoundaryState) =>
    path === caught.path ? null : { path, failure: null };

  override render() {
    return this.state.failure ? <Failure error={this.state.failure.error} /> : this.props.children;
  }
}
