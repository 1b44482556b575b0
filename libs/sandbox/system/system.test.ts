import fs from 'node:fs';
import { join } from 'node:path';
import { owner, sh, useSandboxes } from '../oci/sandboxes.fixture.ts';
import { writeFiles } from './layer.ts';

const { scratch, open } = useSandboxes();
let sandboxes;
beforeAll(async () => ({ sandboxes } = await open({ idleMs: 1 })));

test('the agent is root, and can add, replace and delete files of the system', async () => {
  const script = `id -u; sudo -E touch /usr/share/doc/new /var/lib/new /new && sed -i 1d /etc/passwd /usr/bin/which &&
    echo more >>/etc/hosts && rm /usr/bin/yes && ls /usr/bin/yes`;
  expect((await sh(sandboxes.get(owner()), script)).text).toMatch(/^0\nls: cannot access '.usr.bin.yes'[^\n]*$/);
});

test('a sandbox starts, and its tools work, whatever the agent has done to its system', async () => {
  const sandbox = sandboxes.get(owner());
  await sh(
    sandbox,
    'cd /; rm -r lib lib64 etc/paddock; mv home away; ln -s etc home; mv var/log var/old; touch var/log',
  );
  await new Promise((resolve) => setTimeout(resolve, 10));
  expect((await sh(sandbox, 'cd ~; echo alive >file; rg . file; ls -d /var/log/paddock')).text).toBe(
    'alive\n/var/log/paddock\n',
  );
});

test("of a machine's /etc, only what its packages shipped is shared, and none of its people", async () => {
  const rootfs = join(scratch, 'rootfs');
  const SHIPPED = '215586009b60af42c128105c6001a5f9';
  await writeFiles(rootfs, {
    'var/lib/dpkg/status': `Conffiles:\n /etc/shipped ${SHIPPED}\n /etc/edited ${SHIPPED}`,
    'etc/shipped': 'as shipped',
    'etc/edited': 'secret',
    'etc/npmrc': 'secret',
    'etc/passwd': 'daemon:x:1:1::/:/bin/false\nsecret:x:1001:1001::/home/secret:/bin/sh',
    'usr/local/etc/npmrc': 'secret',
    'usr/share/public': 'public',
  });
  fs.chmodSync(rootfs, 0o755);
  const sandbox = (await open({ rootfs })).sandboxes.get(owner());
  const { text } = await sh(
    sandbox,
    'cat /etc/shipped /usr/share/public; grep -c daemon /etc/passwd; grep -rl secret /etc /usr /var',
  );
  expect(text).toBe('as shipped\npublic\n1\n');
});
