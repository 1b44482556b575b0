// Every message between the service and a runner. The service opens a channel with a `Request`, and each request's
// comment says what follows. A runner is not trusted, so all that it sends is bounded here.
import { z } from 'zod';
import { BlockId, Extent, MAX_BLOCKS } from '#checkpoints';
import { boundedText, ImageDigest, RunnerMachine, SandboxQuota } from '#protocol';

/** Where a runner connects to a gateway. */
export const RUNNER_PATH = '/v1/runners/connect';
/** Where a worker or a gateway connects to the gateway that has a runner's connection. */
export const RELAY_PATH = '/v1/runners/relay';

/** A runner presents these headers, beside its token. */
export const RunnerHeaders = z.object({
  'paddock-runner-protocol': z.literal(
    '1',
    'must be 1. Run the same version of Paddock on the runner as on the gateway',
  ),
  /** A secret from its data directory. The runner's id is derived from it, so that no other runner can take that id. */
  'paddock-runner-key': z.string().regex(/^[0-9a-f]{64}$/, 'must be 64 hexadecimal digits'),
  /** Different each time that the runner starts. */
  'paddock-runner-boot': z.uuid(),
});
export type RunnerHeaders = z.infer<typeof RunnerHeaders>;

export const MAX_LISTED = 1000;

const Id = z.string().regex(/^[\w-]{1,128}$/);
const Count = z.int().min(0);
const Data = z.instanceof(Buffer);
const Stream = z.enum(['stdout', 'stderr']);
const Session = z.object({ tenantId: Id, sessionId: Id });
const Owner = Session.extend({
  tenantNumber: Count,
  workspaceOf: Id.optional(),
  quota: SandboxQuota.optional(),
  image: z.object({ digest: ImageDigest.nullable() }).nullish(),
});
const message = <Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  z.object({ type: z.literal(type), ...shape });

/** The lease under which a worker acts. The runner refuses an epoch that is older than one it has seen for the session. */
const Lease = z.object({ workerId: Id, epoch: Count, seq: Count, readOnly: z.boolean() });
export type Lease = z.infer<typeof Lease>;

/** With `hasFiles`, the runner refuses unless it has that `version` of them, so that a workspace never starts empty or stale. */
const Target = { owner: Owner, lease: Lease.optional(), hasFiles: z.boolean(), version: Count.default(0) };
/** `isShared`: other sessions will start from this checkpoint. */
const OfCheckpoint = { owner: Owner, version: Count, isShared: z.boolean() };

const Program = z.object({
  argv: z.array(z.string()),
  env: z.record(z.string(), z.string()).optional(),
  cwd: z.string().optional(),
  readOnly: z.boolean().optional(),
  offline: z.boolean().optional(),
  expendable: z.boolean().optional(),
  timeoutMs: z.number().nullable(),
  capture: z.object({ name: z.string(), afterBytes: Count, maxBytes: Count }).optional(),
  keep: z.object({ headBytes: Count, tailBytes: Count }),
  /** How long what it leaves running may go on, as a process of its own. Without it, that is killed. */
  keepLeftMs: Count.optional(),
  /** `interactive` ends with its channel. `leased` ends if another worker takes the session. The others outlive workers. */
  lifetime: z.enum(['interactive', 'leased', 'call', 'background']),
});
export type Program = z.infer<typeof Program>;

export const Request = z.discriminatedUnion('type', [
  /** The gateway's first request. The runner sends `Hello`, and then a `Status` at each beat. `Done` says that it is registered. */
  message('watch', { runnerId: Id, beatMs: Count, caPem: z.string(), generation: z.string() }),
  /** The runner sends `Sessions` until it has listed all that have folders on it. */
  message('list', {}),
  /**
   * Starts a process unless the runner has one of this id, and attaches to it. `Bytes` follow, as its input. A request
   * that may have been sent before names the `boot` that it was sent to. `FromProcess` and `ToProcess` follow.
   */
  message('start', { ...Target, id: Id, boot: z.string(), program: Program }),
  /**
   * Attaches to a process, and reads its output from these offsets. `FromProcess` and `ToProcess` follow. `boot` is the one
   * that the process was meant for. If the runner is still in it, and has no such process, it ends it as never started.
   */
  message('attach', {
    id: Id,
    sessionId: Id,
    lease: Lease.optional(),
    boot: z.string().optional(),
    stdout: Count,
    stderr: Count,
  }),
  /** Kills a process whose own channel may be held up by input that it does not read. */
  message('kill', { id: Id, sessionId: Id }),
  /** Stops these processes, and drops their output. */
  message('forget', { ids: z.array(Id) }),
  /** Answers a `SizeReport`, once that is recorded, with those of its tenants that have reached their quota `workspaces_mb`. */
  message('totals', { round: Count, full: z.array(z.object({ tenantId: Id, limitMb: Count })) }),
  /** Asks for the connections that no process's worker takes. The runner sends a `connection` of `FromProcess` for each. */
  message('standby', { sessionId: Id }),
  /** Takes a connection that a sandbox has made to its proxy. `Bytes` follow in both directions. */
  message('accept', { connectionId: Id, sessionId: Id }),
  /** Stops the timeouts of the session's processes until the channel closes, because the proxy is holding a request. */
  message('pause_timeouts', { sessionId: Id }),
  /** Asks for the sandbox of a session that has no files to be started, ahead of its first command. The runner may decline. */
  message('warm', { owner: Owner, readOnly: z.boolean() }),
  /** The runner replies with `Inspected`. */
  message('inspect', Target),
  /** `Bytes` follow, and the runner replies with `Saved`. */
  message('capture', { ...Target, name: z.string(), maxBytes: Count }),
  /** The runner asks for the content that it lacks with `FromPlacing`, which `ToPlacing` answers. */
  message('place', {
    ...Target,
    group: z.string(),
    placements: z.array(z.object({ key: z.string(), path: z.string(), isFolder: z.boolean() })),
  }),
  /** Keeps an image for the session: from the tenant's cache, or from the session's puller. The runner replies with `Held`. */
  message('image', { ...Target, digest: ImageDigest, isPulled: z.boolean() }),
  /** Sends what differs from `base`, as blocks that are numbered from 0. `FromCheckpoint` follows. */
  message('save', { ...OfCheckpoint, base: Extent.nullable(), uploadId: Id }),
  /** Makes the session's files those of a checkpoint, unless it has that version. `FromCheckpoint` follows. */
  message('restore', { ...OfCheckpoint, root: Extent.nullable(), system: z.string().nullable() }),
  /** Answers a `CopiesReport` with the folders that are not those of a family which is placed on the runner. */
  message('ignore', { sessions: z.array(Session) }),
  /** Deletes a session's files, or only what was placed, unless it has `belowVersion` or a later one. The runner replies with `Done`. */
  message('purge', { owner: Owner, mountsOnly: z.boolean(), belowVersion: Count.default(0) }),
]);
export type Request = z.infer<typeof Request>;
export type RequestOf<Type extends Request['type']> = Extract<Request, { type: Type }>;

export const Hello = message('hello', { name: boundedText(100), machine: RunnerMachine });

/** The sizes that the service has not yet recorded, and the tenants whose totals the runner asks about. */
const SizeReport = z.object({
  round: Count,
  sessions: z.array(Session.extend({ kb: Count.max(2 ** 40) })).max(MAX_LISTED),
  tenantIds: z.array(Id).max(MAX_LISTED),
});
export type SizeReport = z.infer<typeof SizeReport>;

/** The copies with changes that are in no checkpoint, and those that the runner would evict. `isDue`: it should not wait any longer. */
const CopiesReport = z.object({
  unsaved: z.array(Session.extend({ quietMs: z.number().min(0), isDue: z.boolean() })).max(MAX_LISTED),
  unused: z.array(Session).max(MAX_LISTED),
});
export type CopiesReport = z.infer<typeof CopiesReport>;

export const Status = message('status', {
  /** How many sandboxes have a process running, and how many may. */
  busy: Count.max(1_000_000),
  capacity: Count.max(1_000_000),
  diskFull: z.boolean(),
  sizes: SizeReport.optional(),
  copies: CopiesReport.optional(),
  draining: z.boolean(),
  /** It has drained, and all its files are stored. */
  retired: z.boolean().default(false),
  /** Processes of calls that nobody is attached to. The gateway has the runner forget those that the log is done with. */
  unattached: z.array(Session.extend({ id: Id, seq: Count.max(2 ** 31 - 1), leftBy: Id.optional() })).max(MAX_LISTED),
});
export type Status = z.infer<typeof Status>;

export const Sessions = message('sessions', { sessions: z.array(Session).max(MAX_LISTED), more: z.boolean() });

export const Bytes = z.discriminatedUnion('type', [message('bytes', { bytes: Data }), message('end', {})]);

/** Nothing was done. `stale`: a later lease has been here. `missing`: the session's files must be restored. */
const Refused = message('refused', { cause: z.enum(['stale', 'draining', 'missing']) });
export type Refused = z.infer<typeof Refused>;

const Captured = z.union([z.object({ path: boundedText(300) }), z.object({ problem: boundedText(100) })]);
const Ended = { reached: boundedText(1000).optional(), captured: Captured.optional() };
const Outcome = z.discriminatedUnion('kind', [
  z.object({
    kind: z.literal('exited'),
    code: Count.max(255),
    left: z.array(boundedText(100)).max(50).optional(),
    kept: z.literal(true).optional(),
    ...Ended,
  }),
  z.object({ kind: z.literal('stopped'), cause: z.enum(['timeout', 'aborted', 'limit', 'lost']), ...Ended }),
  z.object({ kind: z.literal('not_started'), cause: z.enum(['aborted', 'lost']) }),
]);

export const FromProcess = z.discriminatedUnion('type', [
  Refused,
  /** The runner has no such process, and cannot say whether it ever had. */
  message('unknown', {}),
  message('attached', {}),
  /** An offset past the end of the last piece means that the bytes between were not kept. */
  message('output', { stream: Stream, offset: Count, late: z.boolean(), bytes: Data.optional() }),
  /** The sandbox has connected to its proxy. `readOnly` is the mode of the session's latest call. */
  message('connection', { connectionId: Id, readOnly: z.boolean() }),
  message('ended', { outcome: Outcome, hasOutputs: z.boolean() }),
]);
export type FromProcess = z.infer<typeof FromProcess>;

export const ToProcess = z.discriminatedUnion('type', [...Bytes.options, message('kill', {}), message('forget', {})]);

export const Inspected = z.discriminatedUnion('type', [
  Refused,
  /** `isBusy`: one of the session's processes is running. */
  message('inspected', { hasFiles: z.boolean(), hasOutputs: z.boolean(), isBusy: z.boolean() }),
]);

export const Saved = z.discriminatedUnion('type', [Refused, message('saved', { captured: Captured })]);

export const Held = z.discriminatedUnion('type', [
  Refused,
  message('held', { isHeld: z.boolean(), problem: boundedText(300).optional() }),
]);

export const FromPlacing = z.discriminatedUnion('type', [
  Refused,
  message('fetch', { index: Count }),
  message('placed', {
    unplaced: z.array(z.object({ path: boundedText(2000), reason: boundedText(5000) })).max(MAX_LISTED),
  }),
]);

/** A file is its `Bytes`. A folder is a `file` and its `Bytes` for each of its files, and then one more `end`. */
export const ToPlacing = z.discriminatedUnion('type', [
  ...Bytes.options,
  message('file', { path: z.string(), executable: z.boolean() }),
]);

export const Done = message('done', {});

/** `fetch` is answered with the block's `Bytes`. `saved` and `restored` are answered with `Done`, once the service has recorded them. */
export const FromCheckpoint = z.discriminatedUnion('type', [
  ...Bytes.options,
  message('fetch', { block: BlockId }),
  message('saved', {
    /** Null if nothing differs. */
    content: z.object({ root: Extent, blocks: z.array(BlockId).max(MAX_BLOCKS), system: Id }).nullable(),
    /** No process has run since the files began to be read. */
    isWhole: z.boolean(),
  }),
  /** `lacksSystem`: the checkpoint's changes were to another system. */
  message('restored', { lacksSystem: z.boolean() }),
  /** The runner does not have that version, so there is nothing to store. */
  message('missing', {}),
  message('failed', { problem: boundedText(500), isDamaged: z.boolean() }),
  Done,
]);
export type FromCheckpoint = z.infer<typeof FromCheckpoint>;

/**
 * What a worker or a gateway asks of the gateway that has a runner's connection, which then deals with the runner and with
 * storage. `release` stores the session's files, and takes the session from the runner. The reply is a `WorkspaceReply`.
 */
export const WorkspaceRequest = message('workspace', {
  owner: Owner,
  lease: Lease.optional(),
  action: z.enum(['turn', 'prepared', 'interim', 'restore', 'release']),
  isShared: z.boolean().default(false),
});
export type WorkspaceRequest = z.infer<typeof WorkspaceRequest>;

export const WorkspaceReply = z.discriminatedUnion('type', [
  Refused,
  /** `checkpointId` is that of a turn which has changed something. */
  message('finished', { version: Count, checkpointId: z.string().nullable() }),
  message('failed', { problem: z.string(), isDamaged: z.boolean() }),
]);
export type WorkspaceReply = z.infer<typeof WorkspaceReply>;
