// Runs a real API server with its own etcd, keys and kubeconfig, on loopback. It has no nodes, so no pod starts.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, ManagedProcess } from '#cluster';
import { eventually, scratchDirectory } from '#testing';
import { kustomize, PATH, ROOT, run } from './tools.js';

const OVERLAY = 'k8s/overlays/dedicated-pool';
const folder = scratchDirectory();
const at = (name) => join(folder, name);
const servers = [];

const kubectl = (args, input) =>
  run('kubectl', ['--kubeconfig', at('kubeconfig'), '--cache-dir', at('cache'), ...args], {
    input: JSON.stringify(input),
  });
const STRICT = ['--validate=strict', '--warnings-as-errors'];
const dryRun = (object, namespace = 'paddock') =>
  kubectl(['create', '-n', namespace, '--dry-run=server', ...STRICT, '-f', '-'], object);
const get = (kind) => JSON.parse(kubectl(['get', kind, '-n', 'paddock', '-o', 'json'])).items;
const podOf = ({ metadata, spec: { template } }) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { ...template.metadata, name: metadata.name },
  spec: template.spec,
});

function serve(program, flags) {
  const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
  servers.push(new ManagedProcess(program, args, { env: { PATH }, orphanSignal: 'KILL' }));
}

beforeAll(async () => {
  const [etcd, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const [port, token] = [await freePort(), randomUUID()];
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  writeFileSync(at('accounts.key'), privateKey.export({ type: 'pkcs1', format: 'pem' }));
  writeFileSync(at('tokens.csv'), `${token},admin,admin,system:masters\n`);
  const cluster = { server: `https://127.0.0.1:${port}`, 'certificate-authority': at('apiserver.crt') };
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user: { token } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    'current-context': 'test',
  };
  writeFileSync(at('kubeconfig'), JSON.stringify(kubeconfig));
  serve('etcd', {
    'data-dir': at('etcd'),
    'listen-client-urls': etcd,
    'advertise-client-urls': etcd,
    'listen-peer-urls': peer,
    'initial-advertise-peer-urls': peer,
    'initial-cluster': `default=${peer}`,
  });
  serve('kube-apiserver', {
    'etcd-servers': etcd,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'endpoint-reconciler-type': 'none',
    'secure-port': port,
    'cert-dir': folder,
    'token-auth-file': at('tokens.csv'),
    'authorization-mode': 'RBAC',
    'service-cluster-ip-range': '10.0.0.0/24',
    'service-account-issuer': cluster.server,
    'service-account-key-file': at('accounts.key'),
    'service-account-signing-key-file': at('accounts.key'),
    // No controller runs to create each namespace's service account.
    'disable-admission-plugins': 'ServiceAccount',
  });
  await eventually(async () => {
    const ended = servers.find(({ child }) => child.exitCode !== null);
    if (ended) throw new Error(ended.output);
    return sleep(500)
      .then(() => kubectl(['get', '--raw', '/readyz']) === 'ok')
      .catch(() => false);
  }, 150_000);
  for (const path of ['k8s/base', OVERLAY]) kubectl(['apply', '--server-side', ...STRICT, '-k', path]);
}, 180_000);
afterAll(() => Promise.all(servers.map((server) => server.stop('SIGKILL'))));

test('the API server refuses an invalid pod', () => {
  const pod = podOf(get('deployments').find(({ metadata }) => metadata.name === 'worker'));
  expect(() => dryRun({ ...pod, spec: { ...pod.spec, hostUser: false } })).toThrow('unknown field');
  expect(() => dryRun({ ...pod, spec: { ...pod.spec, hostUsers: true } })).toThrow('`hostUsers` must be false');
});

test('every pod is admitted, a gateway even at the restricted level, and a worker keeps what bubblewrap needs', () => {
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  kubectl(['create', '-f', '-'], { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'strict', labels } });
  const pods = get('deployments').map(podOf);
  for (const pod of pods) expect(dryRun(pod)).toContain('created');
  const [gateway, ...workers] = pods;
  expect(dryRun(gateway, 'strict')).toContain('pod/gateway created');
  expect(() => dryRun(workers[0], 'strict')).toThrow('violates PodSecurity');

  // A server silently drops the fields of a feature that it lacks.
  const unconfined = { type: 'Unconfined' };
  const securityContext = {
    seccompProfile: unconfined,
    appArmorProfile: unconfined,
    procMount: 'Unmasked',
    capabilities: { drop: ['ALL'] },
  };
  const worker = { hostUsers: false, securityContext: { runAsNonRoot: true }, containers: [{ securityContext }] };
  expect(workers.map(({ spec }) => spec)).toMatchObject([
    worker,
    { ...worker, nodeSelector: { 'paddock/pool': 'dedicated' } },
  ]);
});

test('every selector and reference finds what it is meant to, and no more', () => {
  const deployments = get('deployments');
  const selected = (labels) =>
    deployments
      .filter(({ spec }) =>
        Object.entries(labels).every(([key, value]) => spec.template.metadata.labels[key] === value),
      )
      .map(({ metadata }) => metadata.name)
      .join();
  const each = ['gateway', 'worker', 'worker-dedicated'];
  for (const objects of [deployments, get('pdb')])
    expect(objects.map(({ spec }) => selected(spec.selector.matchLabels))).toEqual(each);
  expect(get('hpa').map(({ spec }) => spec.scaleTargetRef.name)).toEqual(each);
  expect(get('services').map(({ spec }) => selected(spec.selector))).toEqual(['gateway']);
  expect(get('networkpolicies').map(({ spec }) => selected(spec.podSelector.matchLabels))).toEqual([
    'gateway',
    each.join(),
  ]);
  const claims = deployments.flatMap(({ spec }) =>
    spec.template.spec.volumes.flatMap((one) => one.persistentVolumeClaim?.claimName ?? []),
  );
  expect(claims).toEqual(get('pvc').map(({ metadata }) => metadata.name));
  const [{ metadata: settings }] = get('configmaps');
  for (const { spec } of deployments)
    expect(spec.template.spec.containers[0].envFrom[0].configMapRef.name).toBe(settings.name);
});

test("the manual's kustomization gives every pod the image and the settings", () => {
  const [, example] = /```yaml\n(# k8s\/overlays\/mine[^]*?)```/.exec(
    readFileSync(join(ROOT, 'docs/deployment.md'), 'utf8'),
  );
  cpSync(join(ROOT, 'k8s'), at('k8s'), { recursive: true });
  mkdirSync(at('k8s/overlays/mine'), { recursive: true });
  writeFileSync(at('k8s/overlays/mine/kustomization.yaml'), example.replace('../../base', '../dedicated-pool'));
  kubectl(['apply', '--server-side', '--dry-run=server', ...STRICT, '-k', at('k8s/overlays/mine')]);
  const objects = kustomize(at('k8s/overlays/mine'));
  const { metadata, data } = objects.find(({ kind }) => kind === 'ConfigMap');
  expect(data.PADDOCK_PUBLIC_URL).toBe('https://paddock.example.com');
  const wanted = {
    image: 'registry.example.com/paddock:0.1.0',
    envFrom: [{ configMapRef: { name: metadata.name } }, {}],
  };
  const containers = objects.flatMap(({ spec }) => spec?.template?.spec.containers ?? []);
  expect(containers).toMatchObject([wanted, wanted, wanted]);
});
