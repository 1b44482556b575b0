import { Page } from '../../components/page.tsx';
import { ErrorNotice } from '../../components/error-notice.tsx';
import { Loading } from '../../components/loading.tsx';
import { usePending } from '../../data/pending.ts';
import { ApprovalCard } from '../../approvals/approval-card.tsx';

export default function Inbox() {
  const { approvals, error } = usePending();
  return (
    <Page title="Inbox" width="narrow">
      <ErrorNotice error={error} />
      {approvals?.map((approval) => <ApprovalCard key={approval.id} approval={approval} />) ?? <Loading />}
    </Page>
  );
}
