import { useLocalStorage } from '@mantine/hooks';
import { useEffect, useRef } from 'react';
import { useNavigate } from 'react-router';
import { shorten, type Approval } from '#protocol';
import { usePending } from '../data/pending.ts';
import { tenantLink, useTenant } from '../data/tenant.ts';
import { escapeHidden } from '../text/hidden-characters.ts';
import { summaryOf } from './wording.ts';

export const useWantsNotifications = () =>
  useLocalStorage({ key: 'notify', defaultValue: false, getInitialValueInEffect: false });

function notify(approval: Approval, onClick: () => void): Notification | null {
  try {
    // The tag makes several tabs raise one notification between them.
    const notification = new Notification(`${escapeHidden(approval.agent.name)} needs approval`, {
      body: escapeHidden(shorten(summaryOf(approval), 160)),
      tag: approval.id,
    });
    notification.addEventListener('click', onClick);
    return notification;
  } catch {
    // On phones, only a service worker may create a notification.
    return null;
  }
}

/** Notifies of each approval that arrives while the tab has no focus, and closes the notification once it is answered. */
export function useDesktopNotifications(): void {
  const { approvals } = usePending();
  const { tenant } = useTenant();
  const [wanted] = useWantsNotifications();
  const navigate = useNavigate();
  const seen = useRef<Map<string, Notification | null>>(null);

  useEffect(() => {
    if (!approvals) return;
    const before = seen.current;
    const tell = wanted && before !== null && !document.hasFocus();
    const open = (id: string) => () => {
      window.focus();
      void navigate(tenantLink(`/approvals/${id}`, tenant.id));
    };
    const now = new Map<string, Notification | null>();
    for (const approval of approvals) {
      const { id } = approval;
      now.set(id, tell && !before.has(id) ? notify(approval, open(id)) : (before?.get(id) ?? null));
    }
    for (const [id, notification] of before ?? []) if (!now.has(id)) notification?.close();
    seen.current = now;
  }, [approvals, wanted, navigate, tenant.id]);
}
