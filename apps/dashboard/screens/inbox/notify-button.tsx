import { Button } from '@mantine/core';
import { notifications } from '@mantine/notifications';
import { Bell, BellRing } from 'lucide-react';
import { useWantsNotifications } from '../../approvals/notifications.ts';

export function NotifyButton() {
  const [wanted, setWanted] = useWantsNotifications();
  if (!('Notification' in window) || !isSecureContext) return null;

  async function toggle() {
    if (wanted || (await Notification.requestPermission()) === 'granted') return setWanted(!wanted);
    const message = "The browser blocks notifications from Paddock. Allow them in this site's settings, and try again.";
    notifications.show({ color: 'yellow', message });
  }
  return (
    <Button
      visibleFrom="sm"
      size="xs"
      variant={wanted ? 'light' : 'default'}
      leftSection={wanted ? <BellRing size={14} /> : <Bell size={14} />}
      aria-pressed={wanted}
      onClick={() => void toggle()}
    >
      Notify me
    </Button>
  );
}
