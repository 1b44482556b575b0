import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDirectory } from '#testing';
import { CertificateAuthority, createAuthorityRoot } from './authority.ts';

const stored = await createAuthorityRoot();
const authority = new CertificateAuthority(async () => stored);

test.each([
  ['-verify_hostname', 'my_api.example.test', 'other.example.test'],
  ['-verify_ip', '127.0.1.2', '127.0.1.3'],
  ['-verify_ip', '::1', '::2'],
  ['-verify_ip', '2001:db8::a:0:1', '2001:db8::a:1'],
  ['-verify_ip', '::ffff:7f00:102', '::ffff:7f00:103'],
])('a certificate passes strict verification with %s for %s, and for no other host', async (option, host, other) => {
  const root = join(scratchDirectory(), 'root.pem');
  writeFileSync(root, stored.certificate);
  const { cert: input } = await authority.issue(host);
  const strictly = ['verify', '-x509_strict', '-purpose', 'sslserver', '-CAfile', root, option];
  const verify = (name) => spawnSync('openssl', [...strictly, name], { input, encoding: 'utf8' });
  expect(verify(host)).toMatchObject({ status: 0, stderr: '' });
  expect(verify(other).stderr).toContain('mismatch');
});
