import { describeCall } from './describe-call.ts';

test("a command's title names the folder that it was given", () => {
  expect(describeCall('id', 'bash', { command: 'rm -r dist', workdir: 'app' }).title).toBe('in app: rm -r dist');
  expect(describeCall('id', 'bash', { command: 'rm -r dist' }).title).toBe('rm -r dist');
});
