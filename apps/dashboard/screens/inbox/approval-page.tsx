import { useParams } from 'react-router';
import { ApprovalCard } from '../../approvals/approval-card.tsx';
import { useApproval } from '../../approvals/use-approval.ts';
import { CopyIcon } from '../../components/copy.tsx';
import { Loaded } from '../../components/loading.tsx';
import { Page } from '../../components/page.tsx';
import { CardKeys } from './card-keys.tsx';

export default function ApprovalPage() {
  const { id = '' } = useParams();
  const query = useApproval(id);
  return (
    <Page
      title="Approval"
      back={{ to: '/', label: 'Inbox' }}
      actions={query.data && <CopyIcon value={query.data.url} label="Copy the link" />}
    >
      <Loaded query={query}>{(approval) => <ApprovalCard key={id} approval={approval} />}</Loaded>
      {query.data?.status === 'pending' && <CardKeys />}
    </Page>
  );
}
