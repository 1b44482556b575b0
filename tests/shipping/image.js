// Follows the Dockerfile without a container engine. An unknown instruction fails the test.
import { cpSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { scratchDirectory } from '#testing';
import { PATH, ROOT, run } from './tools.js';

// npm needs this process's environment to reach the registry. Paddock itself never gets that environment.
const BUILD_ENVIRONMENT = { ...process.env, PATH, NODE_ENV: '', npm_config_prefer_offline: 'true' };

const linesOf = (name) =>
  readFileSync(join(ROOT, name), 'utf8')
    .replaceAll('\\\n', '')
    .split('\n')
    .filter((line) => /^[^#\s]/.test(line));

/** As in Docker, the last line that matches a path or a folder above it decides. */
function isInBuildContext(path) {
  const matches = (pattern) => pattern === '*' || `${path}/`.startsWith(`${pattern}/`);
  const last = linesOf('.dockerignore').findLast((line) => matches(line.replace(/^!/, '')));
  return path === '' || !last || last.startsWith('!');
}

/** Returns each stage by its name, and the last one as `default` too. */
export function buildImages() {
  const work = scratchDirectory();
  const images = {};
  let image, workdir;

  const steps = {
    ARG: () => undefined,
    EXPOSE: () => undefined,
    CMD: () => undefined,
    FROM(words) {
      const [from, , name] = words.split(' ');
      image = structuredClone(images[from] ?? { user: '0:0', env: { PATH }, mounts: {}, rootSteps: [] });
      images[name] = images.default = image;
      workdir = undefined;
    },
    WORKDIR: (path) => (workdir = path),
    USER: (user) => (image.user = user),
    ENTRYPOINT: (list) => (image.entrypoint = JSON.parse(list)),
    ENV(pairs) {
      for (const [name, value] of pairs.split(' ').map((pair) => pair.split('=')))
        image.env[name] = value.replace('$PATH', image.env.PATH);
    },
    COPY(words) {
      const sources = words.split(' ');
      const target = sources.pop();
      if (sources[0] === '--from=build') image.mounts[target] = join(work, sources[1]);
      else {
        const filter = (path) => isInBuildContext(relative(ROOT, path));
        for (const source of sources)
          cpSync(join(ROOT, source), join(work, workdir, target, source), { recursive: true, filter });
      }
    },
    // The later stages' steps would change this machine's system, so they are only recorded.
    RUN(command) {
      if (!workdir) image.rootSteps.push(command);
      else run('sh', ['-c', command], { cwd: join(work, workdir), env: BUILD_ENVIRONMENT });
    },
  };
  for (const line of linesOf('Dockerfile')) {
    const [, instruction, rest] = /^(\w+) (.*)$/.exec(line);
    steps[instruction](rest);
  }
  return images;
}
