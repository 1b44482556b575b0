import { constants } from 'node:os';
import { isRoot } from '../files/ids.ts';

const { EPERM, ENOSYS, EOPNOTSUPP } = constants.errno;
const words = (text: string): string[] => text.trim().split(/\s+/);

/** The parts of the kernel that container engines close. Most others need a capability that a sandbox lacks. */
const DENIED = words(`
  mount umount2 pivot_root open_tree move_mount fsopen fsconfig fsmount fspick mount_setattr unshare setns
  open_by_handle_at init_module finit_module delete_module kexec_load kexec_file_load bpf perf_event_open userfaultfd
  fanotify_init lookup_dcookie io_uring_setup io_uring_enter io_uring_register add_key request_key keyctl kcmp
  pidfd_getfd process_madvise mbind get_mempolicy set_mempolicy migrate_pages move_pages reboot swapon swapoff acct
  syslog vhangup settimeofday clock_settime quotactl quotactl_fd iopl ioperm sysfs uselib ustat`);

/** With only one id, a package's installer could neither give a file away nor change its user. These pretend to. */
const PRETENDED = words(`
  chown fchown lchown fchownat setuid setgid setreuid setregid setresuid setresgid setgroups`);

const CLONE_NEWUSER = 0x10_00_00_00;
const FALLOC_FL_PUNCH_HOLE = 2;
/** AF_ALG, and AF_VSOCK, which leads out of a network namespace to a virtual machine's host. */
const DENIED_FAMILIES = [38, 40];

const fail = (names: string[], errnoRet: number, args?: object[]) => ({
  names,
  action: 'SCMP_ACT_ERRNO',
  errnoRet,
  args,
});
/** The kernel reads only the low 32 bits of these arguments, so the rule does too. */
const firstArgument = (mask: number, equals: number) => [
  { index: 0, op: 'SCMP_CMP_MASKED_EQ', value: mask, valueTwo: equals },
];

export const seccompProfile = () => ({
  defaultAction: 'SCMP_ACT_ALLOW',
  syscalls: [
    fail(DENIED, EPERM),
    // A filter cannot read the flags of clone3, and the C library falls back to clone.
    fail(['clone3'], ENOSYS),
    fail(['clone'], EPERM, firstArgument(CLONE_NEWUSER, CLONE_NEWUSER)),
    // It takes gigabytes faster than the disk can be watched. Programs write instead, as on a file system that lacks it.
    fail(['fallocate'], EOPNOTSUPP, [{ index: 1, op: 'SCMP_CMP_MASKED_EQ', value: FALLOC_FL_PUNCH_HOLE, valueTwo: 0 }]),
    ...DENIED_FAMILIES.map((family) => fail(['socket'], EPERM, firstArgument(0xff_ff_ff_ff, family))),
    ...(isRoot() ? [] : [fail(PRETENDED, 0)]),
  ],
});
