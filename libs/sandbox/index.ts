// `base` has the interface that tools use. `bubblewrap` implements it on a runner, and `remote` in the service, where it
// speaks `wire` to the runner.
export { bashScript, collect, type Collected } from './base/collect.ts';
export { connectCommand, listeningPorts, NOT_LISTENING } from './base/ports.ts';
export * from './base/sandbox.ts';
export * from './base/workspace.ts';
export { diagnose, type Check } from './bubblewrap/diagnose.ts';
export { claimCgroups } from './bubblewrap/hierarchies.ts';
export { sandboxOptions, type SandboxesOptions } from './bubblewrap/options.ts';
export { placementProblem } from './bubblewrap/paths.ts';
export { SANDBOX_PROGRAMS } from './bubblewrap/programs.ts';
export * from './bubblewrap/sandboxes.ts';
export { RunnerLinks, RunnerUnavailable, type RunnerAddress } from './remote/links.ts';
export { HandOver } from './remote/process.ts';
export { RemoteSandbox, type RemoteOptions } from './remote/sandbox.ts';
export { Channel, ChannelLost, ProtocolError, relay } from './wire/channel.ts';
export { ChannelSocket } from './wire/channel-socket.ts';
export { Link, MAX_FRAME_BYTES, SOCKET_OPTIONS } from './wire/link.ts';
export * from './wire/messages.ts';
