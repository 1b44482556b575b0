/** A call's number on x86-64 and, if it exists there, on arm64. */
type Numbers = [x64: number, arm64?: number];

/** What container runtimes deny to a process without capabilities. */
// oxfmt-ignore
const DENIED: Record<string, Numbers> = {
  mount: [165, 40], umount2: [166, 39], pivot_root: [155, 41], chroot: [161, 51], open_tree: [428, 428],
  move_mount: [429, 429], fsopen: [430, 430], fsconfig: [431, 431], fsmount: [432, 432], fspick: [433, 433],
  mount_setattr: [442, 442], unshare: [272, 97], setns: [308, 268], open_by_handle_at: [304, 265],

  init_module: [175, 105], finit_module: [313, 273], delete_module: [176, 106], create_module: [174],
  query_module: [178], get_kernel_syms: [177], kexec_load: [246, 104], kexec_file_load: [320, 294], bpf: [321, 280],
  perf_event_open: [298, 241], userfaultfd: [323, 282], fanotify_init: [300, 262], lookup_dcookie: [212, 18],
  io_uring_setup: [425, 425], io_uring_enter: [426, 426], io_uring_register: [427, 427],

  add_key: [248, 217], request_key: [249, 218], keyctl: [250, 219], kcmp: [312, 272], pidfd_getfd: [438, 438],
  process_madvise: [440, 440], mbind: [237, 235], get_mempolicy: [239, 236], set_mempolicy: [238, 237],
  set_mempolicy_home_node: [450, 450], migrate_pages: [256, 238], move_pages: [279, 239],

  reboot: [169, 142], swapon: [167, 224], swapoff: [168, 225], acct: [163, 89], syslog: [103, 116], vhangup: [153, 58],
  settimeofday: [164, 170], clock_settime: [227, 112], sethostname: [170, 161], setdomainname: [171, 162],
  quotactl: [179, 60], quotactl_fd: [443, 443], nfsservctl: [180, 42], iopl: [172], ioperm: [173], sysfs: [139],
  _sysctl: [156], uselib: [134], ustat: [136],
};

const ARCHITECTURES = {
  x64: { column: 0, audit: 0xc0_00_00_3e, clone: 56, socket: 41, personality: 135 },
  arm64: { column: 1, audit: 0xc0_00_00_b7, clone: 220, socket: 198, personality: 92 },
};
export type Architecture = keyof typeof ARCHITECTURES;
export const isSupported = (name: string): name is Architecture => name in ARCHITECTURES;

const CLONE3 = 435;
/** futex_requeue. Later calls look missing, as on an older kernel, and so do all of the x32 interface. */
const NEWEST_KNOWN = 456;
const CLONE_NEW_ANY = 0x7e_02_00_00;
/** AF_ALG, and AF_VSOCK, which leads out of a network namespace to a virtual machine's host. */
const DENIED_FAMILIES = [38, 40];
/** PER_LINUX and PER_LINUX32, each with and without UNAME26, and the value that only asks. */
const PERSONALITIES = [0, 8, 0x2_00_00, 0x2_00_08, 0xff_ff_ff_ff];

const ALLOW = 0x7f_ff_00_00;
const EPERM = 0x5_00_01;
const ENOSYS = 0x5_00_26;
const KILL = 0x80_00_00_00;

/** Classic BPF: an operation, how far to skip if its test holds and if it does not, and an operand. */
type Instruction = [code: number, ifTrue: number, ifFalse: number, operand: number];

const FIELDS = { number: 0, architecture: 4, firstArgument: 16 };
const TESTS = { is: 0x15, isNot: 0x15, above: 0x25, hasAnyOf: 0x45 };
const load = (field: keyof typeof FIELDS): Instruction => [0x20, 0, 0, FIELDS[field]];
const answer = (verdict: number): Instruction => [0x06, 0, 0, verdict];

function when(test: keyof typeof TESTS, operand: number, ...block: Instruction[]): Instruction[] {
  return [
    test === 'isNot' ? [TESTS[test], block.length, 0, operand] : [TESTS[test], 0, block.length, operand],
    ...block,
  ];
}

/** The program for bubblewrap's --seccomp. */
export function seccompFilter(architecture: Architecture): Buffer {
  const { column, audit, clone, socket, personality } = ARCHITECTURES[architecture];
  const each = (values: number[], verdict: number) => values.flatMap((value) => when('is', value, answer(verdict)));
  const program = [
    load('architecture'),
    // A 32-bit call has other numbers, and would pass every test below.
    ...when('isNot', audit, answer(KILL)),
    load('number'),
    ...when('above', NEWEST_KNOWN, answer(ENOSYS)),
    // A filter cannot read its flags. The C library falls back on clone.
    ...when('is', CLONE3, answer(ENOSYS)),
    ...each(
      Object.values(DENIED).flatMap((numbers) => numbers[column] ?? []),
      EPERM,
    ),
    ...when('is', clone, load('firstArgument'), ...when('hasAnyOf', CLONE_NEW_ANY, answer(EPERM)), answer(ALLOW)),
    ...when('is', socket, load('firstArgument'), ...each(DENIED_FAMILIES, EPERM), answer(ALLOW)),
    ...when('is', personality, load('firstArgument'), ...each(PERSONALITIES, ALLOW), answer(EPERM)),
    answer(ALLOW),
  ];
  const bytes = Buffer.alloc(program.length * 8);
  for (const [index, [code, ifTrue, ifFalse, operand]] of program.entries()) {
    bytes.writeUInt16LE(code, index * 8);
    bytes.set([ifTrue, ifFalse], index * 8 + 2);
    bytes.writeUInt32LE(operand, index * 8 + 4);
  }
  return bytes;
}
