import { Page } from '../../components/page.tsx';

export default function Sessions() {
  return <Page title="Sessions" />;
}
