import { useStack } from '../fixtures/stack.fixture.ts';
import { expectSurvival } from './survival.fixture.ts';

const stack = useStack();

test.each(['SIGKILL', 'SIGTERM'])('a command, a job and a monitor outlive %s of every gateway and worker', (signal) => {
  const servers = [stack.worker, stack.gateway];
  return expectSurvival(stack, {
    begin: () => Promise.all(servers.map((server) => server.stop(signal))),
    async end() {
      if (signal === 'SIGKILL') await stack.expireLeases(stack.worker);
      await Promise.all(servers.map((server) => server.start()));
    },
  });
});
