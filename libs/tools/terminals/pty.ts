// A shell on a pseudo-terminal, made by socat inside the sandbox. Keys and sizes share its stdin, as lines that bash
// decodes, so they stay in order. Its stdout is the screen's bytes, and its stderr ends with the shell's exit code.
import { quote, type ShellState } from '#policy';
import type { TerminalSize } from '#protocol';
import { bashScript } from '#sandbox';
import { isCarried } from '../shell/variables.ts';

/** Commands run with nobody to page, edit or answer a prompt. At a terminal there is somebody. */
const FOR_A_PERSON: ShellState['variables'] = {
  TERM: 'xterm-256color',
  NO_COLOR: null,
  PAGER: null,
  EDITOR: null,
  GIT_TERMINAL_PROMPT: null,
  DEBIAN_FRONTEND: null,
};

// The first line of input is the setup. The pty's name comes back through the coprocess, since stty needs it to resize.
// Its descriptor is copied by way of stderr, because a direct copy would be closed on exec.
const SCRIPT = `
IFS= read -r __paddock_setup || exit
export __paddock_setup
coproc NAME { head -n 1; }
exec 7<&"$NAME" 9>&2 2>&"\${NAME[1]}" 8>&2 2>&9
__paddock_shell() {
  tty >&8
  (
    printf -v setup %b "$__paddock_setup"
    unset -v __paddock_setup
    unset -f __paddock_shell
    eval "$setup"
    exec -a bash "$BASH" -i
  ) 7<&- 8>&- 9>&-
  printf '\\nexit=%d\\n' $? >&9
}
export -f __paddock_shell
decode() {
  read -r pty <&7
  while read -r kind first second; do
    if [[ $kind == keys ]]; then printf %b "$first"; else stty -F "$pty" cols "$first" rows "$second"; fi
  done
}
socat -t 0.1 - "EXEC:$BASH --norc -c __paddock_shell,pty,setsid,ctty,stderr" < <(decode)`;

/** For `printf %b`. */
const escaped = (bytes: Buffer): string => bytes.toString('hex').replaceAll(/../g, String.raw`\x$&`);

export const keysLine = (bytes: Buffer): string => `keys ${escaped(bytes)}\n`;
export const sizeLine = ({ columns, rows }: TerminalSize): string => `size ${columns} ${rows}\n`;

/** `firstLine` must be sent before any other input. */
export function ptyProgram({ cwd, variables }: ShellState, size: TerminalSize): { argv: string[]; firstLine: string } {
  const setup = [
    `stty cols ${size.columns} rows ${size.rows} iutf8`,
    `cd -- ${quote(cwd)} 2>/dev/null || cd /workspace`,
    String.raw`export PS1='\w\$ '`,
    ...Object.entries({ ...FOR_A_PERSON, ...variables })
      .filter(([name]) => isCarried(name))
      .map(([name, value]) => (value === null ? `unset -v ${name}` : `export ${name}=${quote(value)}`)),
  ].join('\n');
  const oneLine = setup.replaceAll('\\', '\\\\').replaceAll('\n', String.raw`\n`);
  return { argv: bashScript(SCRIPT), firstLine: `${oneLine}\n` };
}

/** The shell's exit code, if the end of the program's stderr has it. */
export function exitCodeIn(stderr: string): number | null {
  const code = /^exit=(\d{1,3})$/m.exec(stderr)?.[1];
  return code === undefined ? null : Number(code);
}
