import { parse } from 'unbash';
import type * as Syntax from 'unbash';
import { OverBudget } from '../budget.ts';
import type { Directories, Extent, Span } from '../part.ts';
import type { ShellState } from '../verdict.ts';
import { noteAssigned, readCommand, type CodeReader, type Context } from './command.ts';
import { payForParsing } from './cost.ts';
import { eitherWay, MOVES, staysIn, union, type Outcome } from './directories.ts';
import { readExpansions } from './expansions.ts';
import { Findings, type Finding } from './findings.ts';
import { accessesOf, feedsInput, inputOf } from './redirects.ts';
import { readWord } from './word.ts';

const MAX_LINE = 1024 * 1024;
const MAX_DEPTH = 40;
/** Following `cd` rests on these names meaning what they usually do. */
const STEERING = new Set([...MOVES, 'exit', 'command', 'builtin', 'eval']);

type Node = Syntax.PipelineNode | Syntax.AndOr | Syntax.CompoundList;

const spanOf = (node: { pos: number; end: number }, { within }: Context): Span => within ?? [node.pos, node.end];

class LineReader implements CodeReader {
  constructor(readonly found: Findings) {}

  deeper(context: Context): Context {
    if (context.depth >= MAX_DEPTH) throw new OverBudget();
    return { ...context, depth: context.depth + 1 };
  }

  code(text: string, from: Directories, context: Context): Outcome {
    payForParsing(text, this.found.budget);
    return this.#script(parse(text), text, from, context);
  }

  #unreadable(node: { pos: number; end: number }, text: string, unreadable: string, context: Context): void {
    this.found.add({ kind: 'unreadable', text, span: spanOf(node, context), unreadable });
  }

  /** What did parse is read too: bash runs the lines before a syntax error. */
  #script(script: Syntax.ParsedScript, text: string, from: Directories, context: Context): Outcome {
    const [error] = script.errors ?? [];
    if (error) this.#unreadable(script, text, `it cannot be parsed (${error.message})`, context);
    return this.#list(script.commands, from, context);
  }

  #list(statements: readonly Syntax.Statement[], from: Directories, context: Context): Outcome {
    let outcome = staysIn(from);
    for (const { command, background } of statements) {
      const start = eitherWay(outcome);
      outcome = background ? this.#subshell(command, start, context) : this.#node(command, start, context);
    }
    return outcome;
  }

  #subshell(node: Node, from: Directories, context: Context): Outcome {
    this.found.inSubshell(() => this.#node(node, from, context));
    return staysIn(from);
  }

  #expansions(nodes: readonly (Syntax.SyntaxNode | undefined)[], from: Directories, context: Context): void {
    for (const node of nodes) {
      if (!node) continue;
      const substitution = (script: Syntax.ParsedScript): void => {
        // Positions inside backticks with escapes refer to a text of their own.
        const within = script.source === undefined ? context.within : spanOf(node, context);
        const inner = { ...this.deeper(context), within };
        this.found.inSubshell(() => this.#script(script, 'text' in node ? node.text : 'a substitution', from, inner));
      };
      const unreadable = (at: Syntax.SyntaxNode, text: string, why: string): void =>
        this.#unreadable(at, text, why, context);
      readExpansions({ found: this.found, bash: context.bash, substitution, unreadable }, node);
    }
  }

  #node(node: Node, from: Directories, outer: Context): Outcome {
    if (node.type === 'Command') return this.#command(node, from, outer);
    if (node.type === 'CompoundList') return this.#list(node.commands, from, outer);
    const context = this.deeper(outer);
    switch (node.type) {
      case 'AndOr':
        return this.#andOr(node, from, context);
      case 'Pipeline':
        return this.#pipeline(node, from, context);
      case 'BraceGroup':
        return this.#node(node.body, from, context);
      case 'Subshell':
        return this.#subshell(node.body, from, context);
      case 'Coproc':
        if (node.name) this.found.set([node.name.value]);
        this.#expansions([node.name], from, context);
        return this.#subshell(node.body, from, { ...context, fed: true });
      case 'Redirected': {
        this.#redirects(node.redirects, from, context);
        const fed = context.fed || node.redirects.some(feedsInput);
        const { ok, failed } = this.#node(node.command, from, { ...context, fed });
        return { ok, failed: union(failed, from) };
      }
      case 'Function':
        if (STEERING.has(node.name.value)) this.found.loseTrack();
        this.found.deferred(() => this.#node(node.body, from, { ...context, fed: true }));
        return staysIn(from);
      case 'If':
        return this.#if(node, from, context);
      case 'Case': {
        this.#expansions([node.word], from, context);
        let reached = from;
        for (const { pattern, body } of node.items) {
          this.#expansions(pattern, reached, context);
          reached = union(reached, eitherWay(this.#node(body, reached, context)));
        }
        return staysIn(reached);
      }
      case 'For':
      case 'Select':
      case 'While':
      case 'ArithmeticFor':
        return staysIn(this.found.inLoop(from, () => this.#loop(node, from, context)));
      case 'TestCommand':
      case 'ArithmeticCommand':
        if (!context.bash) this.#unreadable(node, '[[ … ]] or (( … ))', 'only bash reads it as a test', context);
        this.#expansions([node], from, context);
        return staysIn(from);
    }
  }

  #andOr({ commands, operators }: Syntax.AndOr, from: Directories, context: Context): Outcome {
    let outcome: Outcome = { ok: from, failed: [] };
    for (const [index, command] of commands.entries()) {
      const onFailure = operators[index - 1] === '||';
      const { ok, failed } = this.#node(command, onFailure ? outcome.failed : outcome.ok, context);
      outcome = onFailure ? { ok: union(outcome.ok, ok), failed } : { ok, failed: union(outcome.failed, failed) };
    }
    return outcome;
  }

  #pipeline({ commands, prefixes }: Syntax.Pipeline, from: Directories, context: Context): Outcome {
    const [only] = commands;
    if (only && commands.length === 1) {
      const outcome = this.#node(only, from, context);
      return prefixes.some(({ type }) => type === 'Negation') ? staysIn(eitherWay(outcome)) : outcome;
    }
    commands.forEach((command, index) => this.#subshell(command, from, { ...context, fed: context.fed || index > 0 }));
    return staysIn(from);
  }

  #if(node: Syntax.If, from: Directories, context: Context): Outcome {
    let untaken = from;
    let ends: Directories = [];
    for (const branch of [node, ...node.elif]) {
      const { ok, failed } = this.#node(branch.clause, untaken, context);
      ends = union(ends, eitherWay(this.#node(branch.then, ok, context)));
      untaken = failed;
    }
    return staysIn(union(ends, node.else ? eitherWay(this.#node(node.else, untaken, context)) : untaken));
  }

  #loop(
    node: Syntax.For | Syntax.Select | Syntax.While | Syntax.ArithmeticFor,
    from: Directories,
    context: Context,
  ): Directories {
    let start = from;
    if (node.type === 'While') start = eitherWay(this.#node(node.clause, from, context));
    else if (node.type === 'ArithmeticFor') this.#expansions([node.initialize, node.test, node.update], from, context);
    else {
      this.found.readsData ||= node.type === 'Select' || !!node.wordlist?.some(({ text }) => /[*?[]/.test(text));
      this.#expansions(node.wordlist ?? [], from, context);
      noteAssigned(this.found, [node.name.value], node.name.text, spanOf(node.name, context));
      this.found.set([node.name.value]);
    }
    return union(start, eitherWay(this.#node(node.body, start, context)));
  }

  #redirects(redirects: readonly Syntax.Redirection[], from: Directories, context: Context): void {
    this.#expansions(redirects, from, context);
    for (const redirect of redirects) {
      if (redirect.type !== 'Redirect' || !redirect.target) continue;
      const target = readWord(redirect.target, this.found.homeIsKnown);
      const place = { span: spanOf(redirect, context), directories: this.found.whereabouts(from) };
      for (const kind of accessesOf(redirect, target)) this.found.add({ kind, text: target.source, target, ...place });
    }
  }

  #command(node: Syntax.Command, from: Directories, context: Context): Outcome {
    const { redirects } = node;
    const assignments = node.prefix.filter((item) => item.type === 'Assignment');
    const written = node.name ? [node.name, ...node.args] : [];
    const variables = assignments.map(({ name }) => name);
    this.#expansions(written, from, context);
    // Each assignment is in force for the substitutions of those after it.
    if (assignments.length > 0) {
      const read = (): void => {
        for (const assignment of assignments) {
          this.#expansions([assignment], from, context);
          this.found.set([assignment.name]);
        }
      };
      if (node.name && assignments.every(({ text }) => !/\$[{([]/.test(text))) this.found.inSubshell(read);
      else read();
    }
    const lastWord = written.at(-1)?.pos ?? 0;
    if (!context.bash && redirects.some(({ operator, pos }) => operator.startsWith('&') && pos < lastWord)) {
      this.#unreadable(node, '&>', 'only bash reads it as a redirect', context);
    }
    const words = written.map((word) => readWord(word, this.found.homeIsKnown));
    const call = {
      words,
      variables,
      assignments: assignments.map(({ text }) => text),
      input: inputOf(redirects),
      span: spanOf(node, context),
      sameShell: true,
    };
    this.#redirects(redirects, from, context);
    const outcome = readCommand(this, call, from, { ...context, fed: context.fed || redirects.some(feedsInput) });
    const exits = words[0]?.source === 'exit' && words.length <= 2 && redirects.length === 0;
    return exits && words.every((word) => !word.computed && word.text !== '--help') ? staysIn([]) : outcome;
  }
}

/** Everything that a shell line would run, read or write. */
export function readLine(line: string, shell: ShellState): Finding[] {
  const found = new Findings(shell);
  const unreadable = (why: string, extent?: Extent): void =>
    void found.all.push({ kind: 'unreadable', text: line, span: [0, line.length], unreadable: why, extent });
  try {
    if (line.length > MAX_LINE) throw new OverBudget();
    if (line.includes('\0')) unreadable('it holds a NUL character');
    new LineReader(found).code(line, [shell.cwd], { within: null, depth: 0, bash: true, fed: false });
    if (found.dormantCode && found.evaluatesData) unreadable('it may evaluate data that holds a substitution');
    else if (found.readsData && found.doesArithmetic)
      unreadable('bash may run code from the data that it takes for a number or a name', 'script');
  } catch (error) {
    if (!(error instanceof OverBudget || error instanceof RangeError)) throw error;
    unreadable('it is too long or too deeply nested; split it up', 'unread');
  }
  return found.finish();
}
