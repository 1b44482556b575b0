import { Page } from '../../components/page.tsx';

export default function Tenants() {
  return <Page title="Tenants" />;
}
