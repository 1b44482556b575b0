// Runs a real API server with its own etcd, keys and kubeconfig, on loopback. It has no nodes, so no pod starts.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { mkdirSync, cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, ManagedProcess } from '#cluster';
import { eventually, scratchDirectory } from '#testing';
import { exampleOf } from '../fixtures/manual.fixture.ts';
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

function selects({ matchLabels = {}, matchExpressions = [] }, { spec }) {
  const { labels } = spec.template.metadata;
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values }) => values.includes(labels[key]) === (operator === 'In'))
  );
}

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
    'allow-privileged': true,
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
  const pod = podOf(get('statefulsets')[0]);
  expect(() => dryRun({ ...pod, spec: { ...pod.spec, hostUser: false } })).toThrow('unknown field');
  const [container] = pod.spec.containers;
  const containers = [{ ...container, securityContext: { privileged: true, allowPrivilegeEscalation: false } }];
  expect(() => dryRun({ ...pod, spec: { ...pod.spec, containers } })).toThrow('cannot set `allowPrivilegeEscalation`');
});

test('every pod is admitted, gateways and workers even at the restricted level, and a runner is privileged, for gVisor and full enforcement', () => {
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  kubectl(['create', '-f', '-'], { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'strict', labels } });
  const [servers, runners] = [get('deployments').map(podOf), get('statefulsets').map(podOf)];
  for (const pod of [...servers, ...runners]) expect(dryRun(pod)).toContain('created');
  for (const pod of servers) expect(dryRun(pod, 'strict')).toContain('created');
  expect(() => dryRun(runners[0], 'strict')).toThrow('violates PodSecurity');

  const { data } = get('configmaps').find(({ metadata }) => metadata.name.startsWith('paddock-runner'));
  expect(data).toMatchObject({ PADDOCK_SANDBOX_RUNTIME: 'gvisor', PADDOCK_SANDBOX_ENFORCEMENT: 'full' });
  const runner = { securityContext: { runAsUser: 0 }, containers: [{ securityContext: { privileged: true } }] };
  expect(runners.map(({ spec }) => spec)).toMatchObject([
    runner,
    { ...runner, nodeSelector: { 'paddock/pool': 'dedicated' } },
  ]);
});

test('every selector and reference finds what it is meant to, and no more', () => {
  const [deployments, runners] = [get('deployments'), get('statefulsets')];
  const selected = (selector) =>
    [...deployments, ...runners]
      .filter((one) => selects(selector, one))
      .map(({ metadata }) => metadata.name)
      .join();
  const servers = ['gateway', 'worker', 'worker-dedicated'];
  const each = [...servers, 'runner', 'runner-dedicated'];
  for (const objects of [[...deployments, ...runners], get('pdb')])
    expect(objects.map(({ spec }) => selected(spec.selector)).sort()).toEqual(each.toSorted());
  expect(get('hpa').map(({ spec }) => spec.scaleTargetRef.name)).toEqual(servers);
  expect(get('services').map(({ spec }) => selected({ matchLabels: spec.selector }))).toEqual(['gateway']);
  expect(get('networkpolicies').map(({ spec }) => selected(spec.podSelector))).toEqual([
    'gateway',
    each.join(),
    servers.join(),
  ]);
  const configMaps = get('configmaps').map(({ metadata }) => metadata.name);
  for (const { spec } of [...deployments, ...runners])
    expect(configMaps).toContain(spec.template.spec.containers[0].envFrom[0].configMapRef.name);
});

test('no pod keeps a volume, and runners have time to drain', () => {
  expect(get('pvc')).toEqual([]);
  for (const { spec } of get('deployments')) expect(spec.template.spec.volumes).toMatchObject([{ emptyDir: {} }]);
  const { data } = get('configmaps').find(({ metadata }) => metadata.name.startsWith('paddock-runner'));
  for (const { spec } of get('statefulsets')) {
    expect(spec.volumeClaimTemplates).toBeUndefined();
    expect(spec.template.spec.volumes).toMatchObject([{ emptyDir: {} }, { emptyDir: {} }]);
    expect(spec.template.spec.terminationGracePeriodSeconds).toBeGreaterThan(
      Number(data.PADDOCK_RUNNER_DRAIN_SECONDS) + 10,
    );
  }
});

test('the network policies let a runner reach only DNS and the gateways, which every pod may reach', () => {
  const [deployments, runners, policies] = [get('deployments'), get('statefulsets'), get('networkpolicies')];
  const pods = [...deployments, ...runners];
  const rulesFor = (pod, direction) =>
    policies.flatMap(({ spec }) => (selects(spec.podSelector, pod) && spec[direction]) || []);
  const namesOf = ({ podSelector }) =>
    podSelector
      ? pods.filter((one) => selects(podSelector, one)).map(({ metadata }) => metadata.name)
      : 'other addresses';
  const reachOf = (pod) =>
    rulesFor(pod, 'egress').map(
      ({ to, ports }) =>
        `${to?.flatMap(namesOf).join() ?? 'anywhere'}:${ports?.map(({ port }) => port).join() ?? 'any'}`,
    );
  const basics = ['anywhere:53,53', 'gateway:8080'];
  for (const runner of runners) expect(reachOf(runner)).toEqual(basics);
  for (const server of deployments)
    expect(reachOf(server)).toEqual([...basics, 'anywhere:5432,6379', 'other addresses:any']);
  const { from } = rulesFor(deployments[0], 'ingress').find(({ ports }) => ports[0].port === 'http');
  expect(from.flatMap(namesOf)).toEqual(['other addresses', ...pods.map(({ metadata }) => metadata.name)]);
});

test("the manual's kustomization gives every pod the image and the settings", () => {
  const example = exampleOf('deployment.md', 'Kubernetes', 'yaml');
  cpSync(join(ROOT, 'k8s'), at('k8s'), { recursive: true });
  mkdirSync(at('k8s/overlays/mine'), { recursive: true });
  writeFileSync(at('k8s/overlays/mine/kustomization.yaml'), example.replace('../../base', '../dedicated-pool'));
  kubectl(['apply', '--server-side', '--dry-run=server', ...STRICT, '-k', at('k8s/overlays/mine')]);
  const objects = kustomize(at('k8s/overlays/mine'));
  const { metadata, data } = objects.find((one) => one.kind === 'ConfigMap' && one.data.PADDOCK_DRAIN_SECONDS);
  expect(data.PADDOCK_PUBLIC_URL).toBe('https://paddock.example.com');
  const wanted = {
    image: 'registry.example.com/paddock:0.2.0',
    envFrom: [{ configMapRef: { name: metadata.name } }, {}],
  };
  const containers = objects.flatMap(({ spec }) => spec?.template?.spec.containers ?? []);
  const gateway = { ...wanted, envFrom: [...wanted.envFrom, { secretRef: { name: 'paddock-storage' } }] };
  const runner = { image: 'registry.example.com/paddock-runner:0.2.0' };
  expect(containers).toMatchObject([gateway, wanted, wanted, runner, runner]);
});
