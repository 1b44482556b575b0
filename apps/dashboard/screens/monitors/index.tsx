import { Page } from '../../components/page.tsx';

export default function Monitors() {
  return <Page title="Monitors" />;
}
