import type { Part } from './part.ts';
import { alternativesOf, expandHome, pathEndingIn, resolvePath, type Path } from './paths.ts';
import { pathsOf } from './shell/directories.ts';
import { readLine } from './shell/line.ts';
import type { CallToJudge } from './verdict.ts';

export const SHELL_TOOLS = ['bash', 'monitor'];
const FILE_TOOLS = ['read', 'write', 'edit'];
export const PATH_TOOLS = [...FILE_TOOLS, 'glob', 'grep'];

/** `device:NAME/`, or nothing for a tool of the sandbox. */
export const devicePrefix = (tool: string): string => /^device:[^/]*\//.exec(tool)?.[0] ?? '';

export function hostOf(url: string): string | undefined {
  return (URL.canParse(url) && new URL(url).hostname.toLowerCase().replace(/\.$/, '')) || undefined;
}

function splitLine(call: CallToJudge, line: string, device: string): Part[] {
  const { tool } = call;
  const aliases = ['bash'];
  const parts = readLine(line, call.shell).flatMap((finding): Part[] => {
    const { kind, text, span } = finding;
    if (kind === 'unreadable')
      return [{ text, span, tool, aliases, unreadable: finding.unreadable, extent: finding.extent }];
    if (kind === 'command')
      return [{ text, span, tool, aliases, unreadable: finding.unreadable, command: finding.command }];
    return pathsOf(finding.target, finding.directories).map((path) => ({
      text: `${device}${kind} ${path.known ? path.text : text}`,
      span,
      tool: device + kind,
      aliases: [kind, tool, 'bash'],
      path,
    }));
  });
  parts.sort((first, second) => (first.span?.[0] ?? 0) - (second.span?.[0] ?? 0));
  if (parts.some((part) => !part.command?.seenThrough)) return parts;
  return [...parts, { text: line.trim() || tool, span: [0, line.length], tool, aliases }];
}

/** The folder that a search cannot leave. */
function searchRoot(tool: string, { input, shell }: CallToJudge): Path {
  const folder = resolvePath(typeof input['path'] === 'string' ? expandHome(input['path']) : '.', shell.cwd);
  const { pattern } = input;
  if (tool !== 'glob' || typeof pattern !== 'string' || !folder.known) return folder;
  const wild = pattern.search(/[*?[{(\\]/);
  const fixed = wild < 0 ? pattern : pattern.slice(0, pattern.lastIndexOf('/', wild) + 1);
  const mayLeave = /\.\.|[{,]\//.test(pattern.slice(fixed.length));
  return mayLeave ? pathEndingIn(pattern, '') : resolvePath(expandHome(fixed), folder.text);
}

/** What a grep's `glob` picks out below its folder, as paths whose wildcards stand for themselves. */
function globbedPaths({ input }: CallToJudge, folder: Path): Path[] {
  return [input['glob']].flat().flatMap((glob) => {
    if (typeof glob !== 'string' || !glob || glob.startsWith('!')) return [];
    const choices = alternativesOf(glob);
    if (!choices) return pathEndingIn(glob, '');
    const relative = choices.map((choice) => `./${choice.replaceAll(/\*\*\/|\\/g, '')}`);
    return relative.map((path) => resolvePath(path, folder.known ? folder.text : null));
  });
}

function socketParts(whole: Part, ws: unknown, others: Part[]): Part[] {
  const url = typeof ws === 'object' && ws !== null && 'url' in ws && typeof ws.url === 'string' ? ws.url : '';
  // Shown as it will be connected to, so that no odd spelling of an address hides what it is.
  const text = `${whole.tool} ${URL.canParse(url) ? new URL(url).href : url}`;
  return [
    ...others,
    { ...whole, text, host: hostOf(url), alwaysAsks: 'The worker opens this WebSocket from outside the sandbox.' },
  ];
}

function escalationParts(whole: Part, escalate: unknown): Part[] {
  if (typeof escalate !== 'object' || escalate === null) return [];
  const hosts = 'hosts' in escalate ? [escalate.hosts].flat() : [];
  return hosts.map((given) => ({
    ...whole,
    text: `network access to ${String(given)}`,
    host: hostOf(`https://${String(given)}`),
    alwaysAsks: "The session's environment does not allow this host. It would be open only while this call runs.",
  }));
}

/** A change to several files at once is an `edit` of each that stays, and a `write` of each that comes or goes. */
function patchParts({ input, shell }: CallToJudge): Part[] {
  const files: unknown[] = Array.isArray(input['files']) ? input['files'] : [];
  return files.flatMap((file) => {
    const { file_path, move_to, change } = (file ?? {}) as Record<string, unknown>;
    const tool = change === 'update' && !move_to ? 'edit' : 'write';
    return [file_path, ...(move_to ? [move_to] : [])].map((given): Part => {
      const whole = { text: tool, span: null, tool, aliases: ['patch'] };
      if (typeof given !== 'string') return { ...whole, unreadable: 'it has no file_path' };
      const path = resolvePath(expandHome(given), shell.cwd);
      return { ...whole, text: `${tool} ${path.text}`, path };
    });
  });
}

/** The parts of a call: at least one that is not seen through. */
export function split(call: CallToJudge): Part[] {
  const { tool, input } = call;
  const device = devicePrefix(tool);
  const kind = tool.slice(device.length);
  const whole: Part = { text: tool, span: null, tool, aliases: device ? [kind] : [] };
  const lacks = (what: string): Part[] => [{ ...whole, unreadable: `it has no ${what}` }];
  const at = (path: Path): Part[] => [{ ...whole, text: `${tool} ${path.text}`, path }];
  const { command, file_path: file, url } = input;

  if (kind === 'monitor' && input['ws'])
    return socketParts(
      whole,
      input['ws'],
      typeof command === 'string' && command ? splitLine(call, command, device) : [],
    );
  if (SHELL_TOOLS.includes(kind)) {
    if (typeof command === 'string')
      return [...splitLine(call, command, device), ...escalationParts(whole, input['escalate'])];
    return input['restart'] === true && !command ? [{ ...whole, text: `${tool} restart` }] : lacks('command');
  }
  if (FILE_TOOLS.includes(kind)) {
    return typeof file === 'string' ? at(resolvePath(expandHome(file), call.shell.cwd)) : lacks('file_path');
  }
  if (tool === 'patch') return patchParts(call).length > 0 ? patchParts(call) : lacks('files');
  if (PATH_TOOLS.includes(kind)) {
    const root = searchRoot(kind, call);
    return [root, ...(kind === 'grep' ? globbedPaths(call, root) : [])].flatMap(at);
  }
  if (kind !== 'web_fetch') return [whole];
  const host = typeof url === 'string' ? hostOf(url) : undefined;
  return host ? [{ ...whole, text: `${tool} ${host}`, host }] : lacks('valid url');
}
