import { FIRST_CGROUP_FD, SECCOMP_FD } from './recipe.ts';
import { PROXY_PORT } from '../base/sandbox.ts';
import type { Architecture } from './seccomp.ts';

/** The system calls for which Perl has no function without a module. */
const CALLS: Record<Architecture, Record<'sendmsg' | 'dup3' | 'prlimit', number>> = {
  x64: { sendmsg: 46, dup3: 292, prlimit: 302 },
  arm64: { sendmsg: 211, dup3: 24, prlimit: 261 },
};

/** A started program's descriptors, from 0 on. The runner gets the other end of each. */
export const CHANNELS = SECCOMP_FD + 1;

/**
 * The starter, in Perl, which forks in a fraction of the time that Node needs and is on every Debian and Ubuntu machine.
 *
 * It talks over descriptor 3 as a Node child would, in lines of JSON. An order is a string: its words, joined by NULs, in
 * hexadecimal. Each gets one number in answer, after any descriptors that go with it.
 */
export function starterProgram(architecture: Architecture, cgroups: number): string {
  const { sendmsg, dup3, prlimit } = CALLS[architecture];
  return String.raw`
$0 = "paddock-starter";
open(my $runner, "+<&=", 3) or die "runner: $!";
my @entrances = map { open(my $entrance, ">&=", ${FIRST_CGROUP_FD} + $_ - 1) or die "cgroup: $!"; $entrance } 1 .. ${cgroups};

sub hand_over {
  my ($type, $handle) = @_;
  # O_NONBLOCK. Node takes it for granted, and without it a command that does not read would stop the runner.
  fcntl($handle, 4, 2048) or die "fcntl: $!";
  # A struct msghdr whose SCM_RIGHTS hold the descriptor.
  my $text = qq({"cmd":"NODE_HANDLE","type":"$type","msg":"handle"}\n);
  my $part = pack("P Q", $text, length $text);
  my $rights = pack("Q i i i x4", 20, 1, 1, fileno $handle);
  my $message = pack("x16 P Q P Q x8", $part, 1, $rights, length $rights);
  syscall(${sendmsg}, 3, $message, 0) > 0 or die "sendmsg: $!";
}

sub open_proxy {
  my $socket;
  socket($socket, 2, 1, 0) && bind($socket, pack("S n C4 x8", 2, ${PROXY_PORT}, 127, 0, 0, 1)) && listen($socket, 511)
    or die "listen: $!";
  hand_over("net.Native", $socket);
  0;
}

sub confine {
  my %limits = @_;
  syswrite($_, "0") or die "cgroup: $!" for @entrances;
  # When the whole machine is short of memory, a command goes before a server does.
  if (open(my $score, ">", "/proc/self/oom_score_adj")) { syswrite $score, "1000" }
  # A write past the file size then fails, rather than killing the writer.
  $SIG{XFSZ} = "IGNORE";
  # This fails only where the runner's own limit is lower.
  for (keys %limits) { my $both = pack("Q2", ($limits{$_}) x 2); syscall(${prlimit}, 0, 0 + $_, $both, 0) }
}

sub start {
  my ($limits, @argv) = @_;
  my (@ours, @theirs);
  # Output needs real pipes, or /dev/stdout cannot be opened. The rest are sockets, which nobody can open through /proc.
  for (0 .. ${CHANNELS - 1}) {
    ($_ == 1 || $_ == 2 ? pipe($ours[$_], $theirs[$_]) : socketpair($ours[$_], $theirs[$_], 1, 1, 0)) or die "channel: $!";
  }
  my $pid = fork // die "fork: $!";
  # Both do it, so that the group exists before the program runs and before the runner can signal it.
  setpgrp $pid, $pid;
  if ($pid == 0) {
    # Each source is higher than its target, so none is overwritten before it is copied.
    syscall(${dup3}, fileno $theirs[$_], 0 + $_, 0) >= 0 or die "dup3: $!" for 0 .. $#theirs;
    confine(split " ", $limits) if $limits;
    close $_ for @entrances;
    exec { $argv[0] } @argv or die "$argv[0]: $!\n";
  }
  hand_over("net.Socket", $_) for @ours;
  $pid;
}

sub reap { waitpid $_[0], 0; $? }

my %orders = (open_proxy => \&open_proxy, start => \&start, reap => \&reap);
while (my $line = <$runner>) {
  # The other lines are Node's receipts for descriptors.
  my ($hex) = $line =~ /^"(\w+)"$/ or next;
  my ($order, @words) = split /\0/, pack("H*", $hex), -1;
  syswrite $runner, $orders{$order}->(@words) . "\n";
}`;
}
