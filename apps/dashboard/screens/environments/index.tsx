import { Page } from '../../components/page.tsx';

export default function Environments() {
  return <Page title="Environments" />;
}
