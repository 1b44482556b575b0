// Imitates `docker compose up`, using the output of `docker-compose config`.
import { setTimeout as sleep } from 'node:timers/promises';
import { launch, newAddress, newVolume } from './container.js';
import { PATH } from './tools.js';

/** Does what the official image's entry point does with POSTGRES_USER and POSTGRES_PASSWORD_FILE. */
const POSTGRES = `set -e
export PGDATA=/var/lib/postgresql/data
chmod 700 $PGDATA
if [ ! -e $PGDATA/PG_VERSION ]; then
  initdb --username="$POSTGRES_USER" --pwfile="$POSTGRES_PASSWORD_FILE" --auth=scram-sha-256 --encoding=UTF8 --no-sync
  echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres
fi
exec "$@" -c listen_addresses=0.0.0.0`;

const official = (entrypoint) => ({ env: { PATH }, mounts: {}, entrypoint });
const OFFICIAL = { postgres: official(['sh', '-c', POSTGRES, 'sh']), redis: official([]) };

export function composeProject({ services, volumes }, images) {
  const each = (object, make) => Object.fromEntries(Object.keys(object).map((name) => [name, make()]));
  const [folders, hosts] = [each(volumes, newVolume), each(services, newAddress)];

  function specOf(name, address = hosts[name]) {
    const service = services[name];
    const sharesNetwork = (other) =>
      Object.keys(services[other].networks ?? {}).some((one) => one in (service.networks ?? {}));
    return {
      image: service.build ? images[service.build.target ?? 'default'] : OFFICIAL[service.image.split(':')[0]],
      user: service.user,
      privileged: service.privileged,
      env: service.environment,
      volumes: service.volumes.map((volume) => ({ ...volume, source: folders[volume.source] })),
      tmpfs: service.tmpfs?.map((entry) => entry.split(':')[0]),
      hosts: Object.fromEntries(Object.entries(hosts).filter(([other]) => sharesNetwork(other))),
      address,
    };
  }

  async function startOne(name, address) {
    const { command, healthcheck } = services[name];
    const spec = specOf(name, address);
    const container = launch(spec, [...spec.image.entrypoint, ...command]);
    if (!healthcheck) await container.succeeds();
    else {
      const [kind, ...words] = healthcheck.test;
      const check = kind === 'CMD-SHELL' ? ['sh', '-c', ...words] : words;
      await container.until(async () => (await sleep(300), (await launch(spec, check).exited) === 0));
    }
    return container;
  }

  return {
    url: `http://${hosts.gateway}:${services.gateway.ports[0].target}`,
    exec: (name, ...command) => launch(specOf(name), command).succeeds(),

    /** Resolves to each service's containers, once all are healthy or have finished. */
    async up() {
      const started = {};
      async function start(name) {
        const { depends_on = {}, deploy } = services[name];
        await Promise.all(Object.keys(depends_on).map(startOnce));
        const addresses = Array.from({ length: deploy?.replicas ?? 1 }, (_, n) => (n ? newAddress() : hosts[name]));
        return Promise.all(addresses.map((address) => startOne(name, address)));
      }
      const startOnce = (name) => (started[name] ??= start(name));
      return Object.fromEntries(
        await Promise.all(Object.keys(services).map(async (name) => [name, await startOnce(name)])),
      );
    },
  };
}
