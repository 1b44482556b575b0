import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { SANDBOX_PROGRAMS } from '#sandbox';
import { createDatabase, Http, PASSWORD, startRedis, Tab, TestSession, tokenOf } from '#testing';
import { composeProject } from './compose.js';
import { killAll, launch, newAddress, newVolume } from './container.js';
import { buildImage } from './image.js';
import { composeConfig, kustomize } from './tools.js';

const SLOW_MS = 600_000;
let image, redis;

beforeAll(() => void (image = buildImage()), SLOW_MS);
afterEach(killAll);
afterAll(() => redis?.stop());

async function beginTour(http) {
  const run = await http.call('createRun', { body: { goal: 'Show me around', wait: true } });
  expect(run.status).toBe('waiting');
  return new TestSession(http, run.session_id);
}

async function finishTour(session) {
  await session.decide(await session.approval(), 'allow');
  expect(await session.ended()).toMatchObject({ outcome: 'completed' });
  expect((await session.results()).filter(({ isError }) => isError)).toEqual([]);
}

test('the image has what sandboxes need, and neither build tools nor agent programs', () => {
  const packages = image.rootSteps.find((step) => step.includes('apt-get install')).split(/\s+/);
  expect(packages).toEqual(
    expect.arrayContaining([...SANDBOX_PROGRAMS.map(({ aptPackage }) => aptPackage), 'tini', 'curl']),
  );
  const has = (name) => existsSync(join(image.mounts['/opt/paddock'], 'node_modules', name));
  expect(['pg', 'jest', 'prisma', 'typescript', '@anthropic-ai/claude-code', '@openai/codex'].filter(has)).toEqual([
    'pg',
  ]);
});

test('compose publishes one port, on loopback, and loosens only the workers', () => {
  const { services } = composeConfig({ PORT: '9000' });
  const all = Object.entries(services);
  expect(all.flatMap(([, { ports = [] }]) => ports)).toMatchObject([{ host_ip: '127.0.0.1', published: '9000' }]);
  expect(services.worker.environment.PADDOCK_PUBLIC_URL).toBe('http://127.0.0.1:9000');
  for (const [name, service] of all) {
    const loosened = name === 'worker' ? ['seccomp', 'apparmor', 'systempaths'] : [];
    const security_opt = ['no-new-privileges:true', ...loosened.map((what) => `${what}=unconfined`)];
    expect(service).toMatchObject({ read_only: true, cap_drop: ['ALL'], security_opt });
    expect([service.privileged, service.cap_add]).toEqual([undefined, undefined]);
  }
});

test(
  "compose's services complete a first run, and keep their data and secrets when they are recreated",
  async () => {
    const project = composeProject(composeConfig(), image);
    const first = await project.up();
    const [{ output: banner }] = first.welcome;
    expect(banner).toContain('docker compose exec gateway paddock run "Show me around"');
    const local = JSON.parse(await project.exec('gateway', 'cat', '/var/lib/paddock/local.json'));
    expect(banner).not.toContain(local.admin_key);
    const [url] = /http:\/\/127\.0\.0\.1:8080\/\S+#\S+/.exec(banner);
    const page = await fetch(project.url + new URL(url).pathname, { headers: { accept: 'text/html' } });
    expect(await page.text()).toMatch(/<script[^>]+\/assets\//);
    const body = { token: tokenOf({ url }), email: 'ada@example.com', name: 'Ada', password: PASSWORD };
    await new Tab(project.url).call('acceptInvitation', { body, headers: { origin: new URL(url).origin } });
    const session = await beginTour(new Http(project.url, local.admin_key));
    const [doctor] = await Promise.all([
      project.exec('worker', 'paddock', 'doctor', '--json'),
      project.exec('gateway', 'paddock', 'secret-key', 'rotate'),
    ]);
    expect(JSON.parse(doctor).ok).toBe(true);

    const stop = (...names) => Promise.all(names.flatMap((name) => first[name]).map((container) => container.stop()));
    expect(await stop('gateway', 'worker')).toEqual([0, 0, 0]);
    await stop('postgres', 'redis');
    const second = await project.up();
    expect(second.welcome[0].output).toMatch(/Sign in +http:\/\/127\.0\.0\.1:8080/);
    await finishTour(session);
    const { secrets } = await new Http(project.url, local.operator_key).call('getSecretKey');
    expect(secrets).toMatchObject({ spare: 0, unreadable: 0 });
    expect(secrets.current).toBeGreaterThan(0);
  },
  SLOW_MS,
);

/** Does what the kubelet would with a Deployment's pod, until the pod is ready. */
async function startPod({ metadata, spec }, sources) {
  const [container] = spec.containers;
  const label = ({ fieldRef }) => metadata.labels[/\['(.*)'\]/.exec(fieldRef.fieldPath)[1]];
  const env = Object.assign(
    {},
    ...container.envFrom.map(({ configMapRef, secretRef }) => sources[(configMapRef ?? secretRef).name]),
    ...container.env.map(({ name, value, valueFrom }) => ({ [name]: value ?? label(valueFrom) })),
  );
  const pathsOf = (kind) =>
    container.volumeMounts
      .filter(({ name }) => spec.volumes.find((volume) => volume.name === name)[kind])
      .map(({ mountPath }) => mountPath);
  const volumes = pathsOf('persistentVolumeClaim').map((target) => ({ source: newVolume(), target }));
  const user = `${spec.securityContext.runAsUser}:${spec.securityContext.runAsGroup}`;
  const address = newAddress();
  const running = launch({ image, user, env, volumes, tmpfs: pathsOf('emptyDir'), address }, [
    ...image.entrypoint,
    ...container.args,
  ]);
  const urlOf = (port) => `http://${address}:${container.ports.find(({ name }) => name === port).containerPort}`;
  for (const { httpGet } of [container.startupProbe, container.livenessProbe, container.readinessProbe]) {
    await running.until(() =>
      fetch(urlOf(httpGet.port) + httpGet.path).then(
        ({ ok }) => ok,
        () => false,
      ),
    );
  }
  return { running, urlOf, volume: volumes[0]?.source };
}

test(
  "the manifests' pods pass their probes, and each pool serves its own tenants on its own volume",
  async () => {
    const objects = kustomize('k8s/overlays/dedicated-pool');
    const database = await createDatabase({ owner: 'plain' });
    redis = await startRedis();
    const keys = { PADDOCK_OPERATOR_KEY: 'o'.repeat(32), PADDOCK_SECRET_KEY: 's'.repeat(32) };
    const { metadata, data } = objects.find(({ kind }) => kind === 'ConfigMap');
    const sources = { [metadata.name]: data, paddock: { DATABASE_URL: database.url, REDIS_URL: redis.url, ...keys } };
    const templateOf = (name) =>
      objects.find((one) => one.kind === 'Deployment' && one.metadata.name === name).spec.template;
    const pods = await Promise.all(
      ['gateway', 'worker', 'worker-dedicated'].map((name) => startPod(templateOf(name), sources)),
    );
    const [gateway, ...workers] = pods;

    const operator = new Http(gateway.urlOf('http'), keys.PADDOCK_OPERATOR_KEY);
    for (const [index, pool] of ['default', 'dedicated'].entries()) {
      const tenant = await operator.call('createTenant', {
        body: { name: pool, demo: true, policy: 'cautious', quotas: { pool } },
      });
      await finishTour(await beginTour(new Http(operator.url, tenant.admin_key)));
      expect(workers.findIndex(({ volume }) => existsSync(join(volume, 'sandboxes', tenant.id)))).toBe(index);
    }
    for (const { urlOf } of pods)
      expect(await (await fetch(`${urlOf('metrics')}/metrics`)).text()).toContain('paddock_');
    expect(await Promise.all(pods.map(({ running }) => running.stop()))).toEqual([0, 0, 0]);
  },
  SLOW_MS,
);
