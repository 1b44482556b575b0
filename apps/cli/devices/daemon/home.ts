import { createHash } from 'node:crypto';
import { accessSync, constants, existsSync, mkdirSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { messageOf } from '#protocol';
import { UsageError } from '../../common/usage-error.ts';
import { readJsonFile, writeJsonFile } from '../../common/local-server.ts';

const STARTING_POLICY = `# What agents may do on this machine. The server can only be stricter, and cannot change this file.
# The tools are bash, read, write and edit. Paths are relative to the device's folder.
# Restart \`paddock device connect\` after a change; \`paddock device policy\` checks it.
default: ask
rules:
  # - { name: reading, decision: allow, tool: read }
  # - { name: secrets, decision: deny, path: "**/.env*" }
  # - { name: no-sudo, decision: deny, command: sudo }
`;

const Enrolment = z.object({
  name: z.string(),
  credential: z.string().regex(/^\w+$/),
  /** Lets the command that enrolled the device be run again unchanged, although its token is used up. */
  token_hash: z.string(),
  urls: z.array(z.string()).min(1),
  folder: z.string(),
  policy: z.string(),
});
export type Enrolment = z.infer<typeof Enrolment>;

export const hashOf = (token: string): string => createHash('sha256').update(token.trim()).digest('hex');

/** The folder with a device's credential and, unless another file is named, its policy. */
export class DeviceHome {
  readonly path: string;

  constructor(given: string | undefined) {
    const path = resolve(given ?? join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'paddock', 'device'));
    this.path = existsSync(path) ? realpathSync.native(path) : path;
  }

  get enrolmentFile(): string {
    return join(this.path, 'device.json');
  }

  get policyFile(): string {
    return join(this.path, 'policy.yaml');
  }

  /** Call this before using a token, to be sure that the credential can be saved. */
  prepare(): void {
    try {
      mkdirSync(this.path, { recursive: true, mode: 0o700 });
      accessSync(this.path, constants.W_OK);
      if (!existsSync(this.policyFile)) writeFileSync(this.policyFile, STARTING_POLICY, { mode: 0o600 });
    } catch (error) {
      throw new UsageError(`Cannot write in ${this.path} (${messageOf(error)}). Name another folder with --home.`);
    }
  }

  read(): Enrolment | null {
    const file = this.enrolmentFile;
    if (existsSync(file) && (statSync(file).mode & 0o077) !== 0)
      throw new UsageError(`Other users can open ${file}, which holds the device's credential. Run chmod 600 on it.`);
    return readJsonFile(file, Enrolment, 'Delete it, and enrol the device again.');
  }

  write(enrolment: Enrolment): void {
    writeJsonFile(this.enrolmentFile, enrolment);
  }
}
