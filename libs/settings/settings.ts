import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { z } from 'zod';

const MB = 1024 * 1024;

const whole = (fallback: number, min = 1, max = 2 ** 31 - 1) => {
  const error = `must be a whole number from ${min} to ${max}`;
  return z.coerce.number({ error }).int(error).min(min, error).max(max, error).default(fallback);
};
const secret = z.string().min(32, 'must have 32 characters or more; `openssl rand -hex 32` makes one').optional();
const list = z.string().transform((text) => text.split(',').flatMap((entry) => entry.trim() || []));
const address = (scheme: RegExp, example: string) =>
  z.string().regex(scheme, `must be a URL such as ${example}`).optional();

/** Every setting, under the name of its variable. */
export const Variables = z.object({
  DATABASE_URL: address(/^postgres(ql)?:\/\//, 'postgres://user:password@host/paddock'),
  REDIS_URL: address(/^rediss?:\/\//, 'redis://host:6379'),
  PORT: whole(8080, 0, 65_535),
  PADDOCK_HOST: z.string().default('127.0.0.1'),
  PADDOCK_PUBLIC_URL: z
    .url({ protocol: /^https?$/, error: 'must be a URL such as https://paddock.example.com' })
    .optional(),
  PADDOCK_INTERNAL_URL: z.url({ protocol: /^https?$/, error: 'must be a URL such as http://10.0.0.5:8080' }).optional(),
  PADDOCK_URL: z.url({ protocol: /^https?$/, error: 'must be a URL such as https://paddock.example.com' }).optional(),
  PADDOCK_PREVIEW_DOMAIN: z
    .string()
    .toLowerCase()
    .regex(/^([a-z\d-]+\.)*[a-z][a-z\d-]*$/, 'must be a domain such as example-previews.com, with no scheme, port or *')
    .default('localhost'),
  PADDOCK_RUNNER_TOKEN: secret,
  PADDOCK_DATA_DIR: z.string().optional(),
  PADDOCK_STORAGE_URL: address(
    /^(file:\/\/\/([^?#%]|%(?!2[fF])[\da-fA-F]{2})+|s3:\/\/[\w.-]+(\/[\w-][\w.-]*)*\/?)$/,
    'file:///var/lib/paddock/storage or s3://bucket/prefix',
  ),
  PADDOCK_S3_ENDPOINT: z
    .url({ protocol: /^https?$/, error: 'must be a URL such as https://s3.example.com' })
    .optional(),
  PADDOCK_S3_REGION: z.string().optional(),
  PADDOCK_S3_ACCESS_KEY_ID: z.string().optional(),
  PADDOCK_S3_SECRET_ACCESS_KEY: z.string().optional(),
  PADDOCK_OPERATOR_KEY: secret,
  PADDOCK_SECRET_KEY: secret,
  PADDOCK_SPARE_SECRET_KEY: secret,
  PADDOCK_KEYS_FILE: z.string().optional(),
  PADDOCK_PRIVATE_HOSTS: list.prefault(''),
  PADDOCK_UPSTREAM_PROXY: z
    .url({ protocol: /^https?$/, error: 'must be a URL such as http://proxy.example.com:3128' })
    .optional(),
  PADDOCK_TRUSTED_PROXIES: list
    .pipe(z.array(z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()], 'must be an IP address or a CIDR range')))
    .optional(),
  PADDOCK_SIGN_IN_SECONDS: whole(14 * 86_400, 60, 365 * 86_400),
  PADDOCK_LOG_LEVEL: z.enum(['debug', 'info', 'warn', 'error', 'silent']).default('info'),
  PADDOCK_WORKER_CONCURRENCY: whole(64),
  PADDOCK_WORKER_POOL: z
    .string()
    .regex(/^[a-z0-9][a-z0-9-]{0,31}$/, 'must be 1 to 32 lower-case letters, digits or dashes')
    .default('default'),
  PADDOCK_WORKER_PORT: whole(0, 0, 65_535).unwrap().optional(),
  PADDOCK_RUNNER_PORT: whole(0, 0, 65_535).unwrap().optional(),
  PADDOCK_RUNNER_SANDBOXES: whole(256, 1, 1_000_000),
  PADDOCK_RUNNER_DRAIN_SECONDS: whole(1800, 0, 86_400),
  PADDOCK_RUNNER_EVICT_SECONDS: whole(86_400, 1, 31_536_000),
  PADDOCK_METRICS_PORT: whole(1, 1, 65_535).unwrap().optional(),
  PADDOCK_LEASE_SECONDS: whole(9, 3, 600),
  PADDOCK_SANDBOX_IDLE_SECONDS: whole(300, 1, 7 * 86_400),
  PADDOCK_SANDBOX_MEMORY_MB: whole(2048, 32, 100_000_000),
  PADDOCK_SANDBOX_PROCESSES: whole(1024, 16, 4_000_000),
  PADDOCK_SANDBOX_CPUS: z.coerce.number('must be a number from 0.01 to 10000').min(0.01).max(10_000).default(2),
  PADDOCK_SANDBOX_DISK_MB: whole(10_240, 1, 1_000_000_000),
  PADDOCK_DISK_RESERVE_MB: whole(1024, 0, 1_000_000_000),
  PADDOCK_SANDBOX_ENFORCEMENT: z.enum(['partial', 'full']).default('partial'),
  PADDOCK_SANDBOX_RUNTIME: z.enum(['namespaces', 'gvisor']).default('namespaces'),
  PADDOCK_CACHE_DIR: z.string().startsWith('/', 'must be an absolute path').optional(),
  PADDOCK_SANDBOX_ROOTFS: z.string().startsWith('/', 'must be an absolute path').optional(),
  PADDOCK_SANDBOX_MOUNTS: list
    .prefault('')
    .pipe(z.array(z.string().regex(/^\/[^:]*(:\/[^:]*)?$/, 'must be /host/path or /host/path:/sandbox/path'))),
  PADDOCK_RETENTION_DAYS: whole(1, 1, 36_500).unwrap().optional(),
  PADDOCK_DRAIN_SECONDS: whole(10, 0, 86_400),

  PADDOCK_MAX_BODY_BYTES: whole(32 * MB),
  PADDOCK_MAX_JSON_DEPTH: whole(64, 8, 1000),
  PADDOCK_MAX_FRAME_BYTES: whole(MB),
  PADDOCK_MAX_IMAGE_BYTES: whole(5 * MB),
  PADDOCK_MAX_DOCUMENT_BYTES: whole(10 * MB),
  PADDOCK_MAX_FILE_BYTES: whole(100 * MB, 1, 2000 * MB),
  PADDOCK_MAX_OUTPUT_FILES: whole(200, 1, 10_000),
  PADDOCK_COLLECT_SECONDS: whole(300, 1, 86_400),
  PADDOCK_MAX_SKILL_BYTES: whole(30 * MB, 1, 200 * MB),
  PADDOCK_MAX_SKILL_FILES: whole(500, 1, 10_000),
  PADDOCK_STORAGE_MB: whole(10_240),
  PADDOCK_WORKSPACES_MB: whole(102_400, 1, 1_000_000_000),
  PADDOCK_MAX_QUEUED_INPUTS: whole(100),
  PADDOCK_MAX_SUBSCRIPTIONS: whole(256),
  PADDOCK_STUCK_CLIENT_SECONDS: whole(30),
  PADDOCK_MAX_STEPS: whole(200),
  PADDOCK_MAX_OUTPUT_TOKENS: whole(1).unwrap().optional(),
  PADDOCK_MAX_RESULT_CHARS: whole(30_000, 500),
  PADDOCK_MAX_CAPTURE_BYTES: whole(16 * MB),
  PADDOCK_MAX_JOB_OUTPUT_CHARS: whole(200_000, 1000, 16 * MB),
  PADDOCK_MAX_WORKER_JOBS: whole(1000),
  PADDOCK_CHILD_SECONDS: whole(180, 1, 86_400),
  PADDOCK_MAX_CHILD_SECONDS: whole(3600, 1, 86_400),
  PADDOCK_MAX_CHILDREN: whole(25, 1, 100),
  PADDOCK_MAX_CHILD_DEPTH: whole(2, 1, 10),
  PADDOCK_MAX_STORE_MEMORIES: whole(200_000),
  PADDOCK_COMMAND_SECONDS: whole(120, 1, 86_400),
  PADDOCK_MAX_COMMAND_SECONDS: whole(1800, 1, 86_400),
  PADDOCK_MAX_SANDBOX_CONNECTIONS: whole(256),
  PADDOCK_MAX_HELD_MB: whole(2048),
  PADDOCK_MAX_PREVIEW_CONNECTIONS: whole(1024, 8),
  PADDOCK_NETWORK_IDLE_SECONDS: whole(900, 1, 86_400),
  PADDOCK_MAX_FETCH_BYTES: whole(5 * MB, 1024, 64 * MB),
  PADDOCK_FETCH_SECONDS: whole(30, 1, 600),
  PADDOCK_CLONE_SECONDS: whole(600, 1, 86_400),
  PADDOCK_SETUP_SECONDS: whole(1800, 1, 86_400),
  PADDOCK_MODEL_ATTEMPTS: whole(12),
  PADDOCK_MAX_RETRY_WAIT_SECONDS: whole(3600),
  PADDOCK_MODEL_FIRST_BYTE_SECONDS: whole(120, 1, 86_400),
  PADDOCK_MODEL_IDLE_SECONDS: whole(300, 1, 86_400),
  PADDOCK_MAX_VAULT_CREDENTIALS: whole(20),
  PADDOCK_MAX_DEVICES: whole(100),
  PADDOCK_DEVICE_TOKEN_SECONDS: whole(3600),
  PADDOCK_DEVICE_SILENCE_SECONDS: whole(30, 6, 3600),
  PADDOCK_MAX_TENANT_TERMINALS: whole(50),
  PADDOCK_TERMINAL_IDLE_SECONDS: whole(1800, 1, 7 * 86_400),
  PADDOCK_MAX_MCP_TOOLS: whole(100),
  PADDOCK_MAX_MCP_RESULT_BYTES: whole(256 * 1024, 1024),
  PADDOCK_MAX_MCP_REPLY_BYTES: whole(8 * MB, 1024),
  PADDOCK_MCP_LIST_SECONDS: whole(30, 1, 3600),
  PADDOCK_MCP_CALL_SECONDS: whole(120, 1, 86_400),
  PADDOCK_HARNESSES_DIR: z
    .string()
    .transform((path) => resolve(path))
    .optional(),
  PADDOCK_MAX_WORKER_HARNESSES: whole(16),
  PADDOCK_HARNESS_IDLE_SECONDS: whole(300),
  PADDOCK_HARNESS_WAIT_SECONDS: whole(900),
  PADDOCK_HARNESS_INTERRUPT_SECONDS: whole(15, 1, 600),
  PADDOCK_MAX_HARNESS_FRAME_BYTES: whole(32 * MB, 1024),
  PADDOCK_MAX_HARNESS_TURN_BYTES: whole(256 * MB, 1024),
  PADDOCK_MAX_WEBHOOKS: whole(20),
  PADDOCK_WEBHOOK_SECONDS: whole(15, 1, 600),
});

export type Settings = z.infer<typeof Variables> & { PADDOCK_DATA_DIR: string };

/** A mistake in how Paddock was set up. Its message is for a person, and is shown without a stack. */
export class SetupError extends Error {}

/** An empty variable counts as unset, because compose files and shells make those by accident. */
export function readSettings(environment: NodeJS.ProcessEnv): Settings {
  const given = Object.fromEntries(Object.entries(environment).filter(([, value]) => value));
  const parsed = Variables.safeParse(given);
  if (!parsed.success) {
    throw new SetupError(parsed.error.issues.map((issue) => `${issue.path.join('.')}: ${issue.message}`).join('\n'));
  }
  return { ...parsed.data, PADDOCK_DATA_DIR: resolve(parsed.data.PADDOCK_DATA_DIR ?? defaultDataDirectory(given)) };
}

// Neither Postgres nor a tenant's uid can enter root's home folder.
function defaultDataDirectory(environment: NodeJS.ProcessEnv): string {
  if (process.getuid?.() === 0) return '/var/lib/paddock';
  return join(environment.XDG_DATA_HOME ?? join(homedir(), '.local', 'share'), 'paddock');
}

/** Returns a setting that must be set, unless `paddock start` provides it. */
export function required(
  settings: Settings,
  name: 'DATABASE_URL' | 'PADDOCK_OPERATOR_KEY' | 'PADDOCK_SECRET_KEY' | 'PADDOCK_URL' | 'PADDOCK_RUNNER_TOKEN',
): string {
  const value = settings[name];
  if (value === undefined)
    throw new SetupError(`${name} is not set. Set it, or use \`paddock start\`, which provides one.`);
  return value;
}

export const storageUrl = ({ PADDOCK_STORAGE_URL, PADDOCK_DATA_DIR }: Settings): string =>
  PADDOCK_STORAGE_URL ?? pathToFileURL(join(PADDOCK_DATA_DIR, 'storage')).href;

/** Tokens for dependency injection, since neither `Settings` nor `Logger` is a class. */
export const SETTINGS = Symbol('settings');
export const LOGGER = Symbol('logger');

/** The address in links, without a trailing slash. It never comes from a request, whose Host header anyone can choose. */
export function publicUrl({ PADDOCK_PUBLIC_URL, PADDOCK_HOST, PORT }: Settings): string {
  if (PADDOCK_PUBLIC_URL) return PADDOCK_PUBLIC_URL.replace(/\/+$/, '');
  const host = ['0.0.0.0', '::'].includes(PADDOCK_HOST) ? '127.0.0.1' : PADDOCK_HOST;
  return `http://${isIPv6(host) ? `[${host}]` : host}:${PORT}`;
}
