import { Page } from '../../components/page.tsx';

export default function Agents() {
  return <Page title="Agents" />;
}
