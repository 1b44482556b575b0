import { Route, Routes, useParams } from 'react-router';
import { SessionList } from './list.tsx';
import { SessionPage } from './session-page.tsx';

export default function Sessions() {
  return (
    <Routes>
      <Route index element={<SessionList />} />
      <Route path=":id/*" element={<OneSession />} />
    </Routes>
  );
}

function OneSession() {
  const { id = '' } = useParams();
  return <SessionPage key={id} id={id} />;
}
