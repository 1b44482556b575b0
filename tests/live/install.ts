// Downloads what the live tests need, once, into the user's cache folder.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { messageOf } from '#protocol';
import { convertToGguf } from './gguf.ts';

export const LLAMA_BUILD = '9222';
export const MODEL = 'HuggingFaceTB/SmolLM2-135M-Instruct';
export const PACKAGE = 'ms@2.1.3';

const MODEL_DIGESTS = {
  'config.json': '8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a',
  'tokenizer.json': '9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c',
  'model.safetensors': '5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c',
};

const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'paddock-live');

/** The run could not start. This is not a failure of Paddock or of the model. */
export class SetupError extends Error {}

/** The stamp is written last, so that a folder from an interrupted run is rebuilt. */
async function cached(name: string, make: (folder: string) => Promise<void> | void): Promise<string> {
  const folder = join(CACHE, name.replace('/', '-'));
  if (existsSync(join(folder, 'installed'))) return folder;
  console.error(`Fetching ${name} into ${folder}…`);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(CACHE, { recursive: true });
  await make(folder);
  writeFileSync(join(folder, 'installed'), '');
  return folder;
}

function run(program: string, args: string[], { cwd = CACHE, ifMissing = '' } = {}): void {
  const { error, status, stderr } = spawnSync(program, args, { cwd, encoding: 'utf8' });
  if (error) throw new SetupError(`${program} could not be run: ${error.message}. ${ifMissing}`);
  if (status !== 0) throw new SetupError(`${program} ${args.join(' ')} failed:\n${stderr}`);
}

/** Returns the folder that has llama.cpp's programs. */
export async function installLlama(): Promise<string> {
  const folder =
    process.env.PADDOCK_TEST_TOOLS ??
    (await cached(`llama.cpp-${LLAMA_BUILD}`, (prefix) => {
      const args = [
        'create',
        '--yes',
        '--quiet',
        '--prefix',
        prefix,
        '--override-channels',
        '--channel',
        'conda-forge',
      ];
      run('micromamba', [...args, `llama.cpp=${LLAMA_BUILD}=cpu*`], {
        ifMissing: 'Install it, or set PADDOCK_TEST_TOOLS to a folder that has llama.cpp in bin/, or give a --type.',
      });
    }));
  if (!existsSync(join(folder, 'bin/llama-server'))) throw new SetupError(`${folder} has no bin/llama-server.`);
  return join(folder, 'bin');
}

async function download(url: string, digest: string): Promise<Buffer> {
  try {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`it answered ${response.status}`);
    const bytes = Buffer.from(await response.arrayBuffer());
    if (createHash('sha256').update(bytes).digest('hex') !== digest) throw new Error(`its SHA-256 is not ${digest}`);
    return bytes;
  } catch (error) {
    const cause = messageOf((error instanceof Error && error.cause) || error);
    throw new SetupError(`${url} could not be downloaded: ${cause}. Give a --type to run on a provider instead.`);
  }
}

/** Returns the path of the model's GGUF file. */
export async function installModel(programs: string): Promise<string> {
  const folder = await cached(MODEL, async (target) => {
    const work = join(target, 'download');
    mkdirSync(work, { recursive: true });
    for (const [name, digest] of Object.entries(MODEL_DIGESTS))
      writeFileSync(join(work, name), await download(`https://huggingface.co/${MODEL}/resolve/main/${name}`, digest));
    await convertToGguf(work, join(work, 'bf16.gguf'));
    run(join(programs, 'llama-quantize'), ['bf16.gguf', 'q8.gguf', 'Q8_0'], { cwd: work });
    renameSync(join(work, 'q8.gguf'), join(target, 'q8.gguf'));
    rmSync(work, { recursive: true });
  });
  return join(folder, 'q8.gguf');
}

/** Returns the folder that has the package's published files. */
export async function fetchPackage(): Promise<string> {
  const folder = await cached(PACKAGE, (cwd) => {
    mkdirSync(cwd);
    run('npm', ['pack', '--ignore-scripts', PACKAGE], { cwd });
    run('tar', ['-xzf', `${PACKAGE.replace('@', '-')}.tgz`], { cwd });
  });
  return join(folder, 'package');
}
