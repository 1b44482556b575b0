// An image is downloaded and unpacked by a command in a sandbox of its own, since its content is not trusted.
import { bashScript } from './collect.ts';
import { PROXY_ADDRESS, WORKSPACE, type Command, type SandboxOwner } from './sandbox.ts';

/** Ends the id of a sandbox that pulls for the session with the rest of that id. */
export const PULLER_SUFFIX = '-pull';
/** The pull's exit code on a runner that lacks its programs. */
export const NO_PULL_PROGRAMS = 90;

export const pullerOf = ({ tenantId, sessionId, tenantNumber, quota }: SandboxOwner): SandboxOwner => ({
  tenantId,
  sessionId: sessionId + PULLER_SUFFIX,
  tenantNumber,
  quota,
});

// With --rootless every file is root's, the one user that every sandbox has. Signatures are not checked, but digests are.
const PULL = `
hash skopeo umoci || exit ${NO_PULL_PROGRAMS}
set -e
skopeo --insecure-policy copy --quiet --retry-times=2 --remove-signatures --src-tls-verify=false "docker://$1" oci:layout:image
skopeo inspect --config oci:layout:image >config.json
umoci --log=error raw unpack --rootless --image layout:image rootfs
chmod 755 rootfs`;

/** Leaves `rootfs` and `config.json` in the workspace. Whoever takes the sandbox's connections must serve the image. */
export const pullCommand = (digest: string): Omit<Command, 'timeoutMs'> => ({
  argv: bashScript(PULL, `${PROXY_ADDRESS}/image@${digest}`),
  cwd: WORKSPACE,
  readOnly: false,
});

/** Whether a session has its image on its runner. `problem` is why one that was pulled cannot be used. */
export interface HeldImage {
  isHeld: boolean;
  problem?: string;
}
