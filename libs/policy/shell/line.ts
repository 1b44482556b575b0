import { parse } from 'unbash';
import type * as Syntax from 'unbash';
import { OverBudget } from '../matching/budget.ts';
import { LineAnalysis, type UnreadableKind, type ShellOperation, type Span } from './analysis.ts';
import { noteAssigned, readCommand, type CodeReader, type CodeContext } from './command.ts';
import { payForParsing } from './cost.ts';
import { eitherWay, CHANGES_DIRECTORY, staysIn, union, type Directories, type ExitDirectories } from './directories.ts';
import { readExpansions } from './expansions.ts';
import { accessesOf, feedsInput, inputOf } from './redirects.ts';
import type { ShellState } from './state.ts';
import { readWord } from './word.ts';

const MAX_LINE = 1024 * 1024;
const MAX_DEPTH = 40;
/** If a function redefines one of these names, the working directory can no longer be tracked. */
const DIRECTORY_BUILTINS = new Set([...CHANGES_DIRECTORY, 'exit', 'command', 'builtin', 'eval']);

type ShellNode = Syntax.PipelineNode | Syntax.AndOr | Syntax.CompoundList;

const spanOf = (node: { pos: number; end: number }, { within }: CodeContext): Span => within ?? [node.pos, node.end];

class LineReader implements CodeReader {
  constructor(readonly analysis: LineAnalysis) {}

  deeper(context: CodeContext): CodeContext {
    if (context.depth >= MAX_DEPTH) throw new OverBudget();
    return { ...context, depth: context.depth + 1 };
  }

  code(text: string, from: Directories, context: CodeContext): ExitDirectories {
    payForParsing(text, this.analysis.budget);
    return this.#script(parse(text), text, from, context);
  }

  #unreadable(node: { pos: number; end: number }, text: string, unreadable: string, context: CodeContext): void {
    this.analysis.add({ kind: 'unreadable', text, span: spanOf(node, context), unreadable });
  }

  /** Reads the commands that did parse even after an error, because bash runs the lines before a syntax error. */
  #script(script: Syntax.ParsedScript, text: string, from: Directories, context: CodeContext): ExitDirectories {
    const [error] = script.errors ?? [];
    if (error) this.#unreadable(script, text, `it cannot be parsed (${error.message})`, context);
    return this.#list(script.commands, from, context);
  }

  #list(statements: readonly Syntax.Statement[], from: Directories, context: CodeContext): ExitDirectories {
    let outcome = staysIn(from);
    for (const { command, background } of statements) {
      const start = eitherWay(outcome);
      outcome = background ? this.#subshell(command, start, context) : this.#node(command, start, context);
    }
    return outcome;
  }

  #subshell(node: ShellNode, from: Directories, context: CodeContext): ExitDirectories {
    this.analysis.inSubshell(() => this.#node(node, from, context));
    return staysIn(from);
  }

  #expansions(nodes: readonly (Syntax.SyntaxNode | undefined)[], from: Directories, context: CodeContext): void {
    for (const node of nodes) {
      if (!node) continue;
      const substitution = (script: Syntax.ParsedScript): void => {
        // Positions inside backticks with escapes refer to a text of their own.
        const within = script.source === undefined ? context.within : spanOf(node, context);
        const inner = { ...this.deeper(context), within };
        this.analysis.inSubshell(() =>
          this.#script(script, 'text' in node ? node.text : 'a substitution', from, inner),
        );
      };
      const unreadable = (at: Syntax.SyntaxNode, text: string, why: string): void =>
        this.#unreadable(at, text, why, context);
      readExpansions({ analysis: this.analysis, bash: context.bash, substitution, unreadable }, node);
    }
  }

  #node(node: ShellNode, from: Directories, outer: CodeContext): ExitDirectories {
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
        if (node.name) this.analysis.set([node.name.value]);
        this.#expansions([node.name], from, context);
        return this.#subshell(node.body, from, { ...context, hasInput: true });
      case 'Redirected': {
        this.#redirects(node.redirects, from, context);
        const hasInput = context.hasInput || node.redirects.some(feedsInput);
        const { ok, failed } = this.#node(node.command, from, { ...context, hasInput });
        return { ok, failed: union(failed, from) };
      }
      case 'Function':
        if (DIRECTORY_BUILTINS.has(node.name.value)) this.analysis.loseTrack();
        this.analysis.deferred(() => this.#node(node.body, from, { ...context, hasInput: true }));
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
        return staysIn(this.analysis.inLoop(from, () => this.#loop(node, from, context)));
      case 'TestCommand':
      case 'ArithmeticCommand':
        if (!context.bash) this.#unreadable(node, '[[ … ]] or (( … ))', 'only bash reads it as a test', context);
        this.#expansions([node], from, context);
        return staysIn(from);
    }
  }

  #andOr({ commands, operators }: Syntax.AndOr, from: Directories, context: CodeContext): ExitDirectories {
    let outcome: ExitDirectories = { ok: from, failed: [] };
    for (const [index, command] of commands.entries()) {
      const onFailure = operators[index - 1] === '||';
      const { ok, failed } = this.#node(command, onFailure ? outcome.failed : outcome.ok, context);
      outcome = onFailure ? { ok: union(outcome.ok, ok), failed } : { ok, failed: union(outcome.failed, failed) };
    }
    return outcome;
  }

  #pipeline({ commands, prefixes }: Syntax.Pipeline, from: Directories, context: CodeContext): ExitDirectories {
    const [only] = commands;
    if (only && commands.length === 1) {
      const outcome = this.#node(only, from, context);
      return prefixes.some(({ type }) => type === 'Negation') ? staysIn(eitherWay(outcome)) : outcome;
    }
    commands.forEach((command, index) =>
      this.#subshell(command, from, { ...context, hasInput: context.hasInput || index > 0 }),
    );
    return staysIn(from);
  }

  #if(node: Syntax.If, from: Directories, context: CodeContext): ExitDirectories {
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
    context: CodeContext,
  ): Directories {
    let start = from;
    if (node.type === 'While') start = eitherWay(this.#node(node.clause, from, context));
    else if (node.type === 'ArithmeticFor') this.#expansions([node.initialize, node.test, node.update], from, context);
    else {
      this.analysis.readsData ||= node.type === 'Select' || !!node.wordlist?.some(({ text }) => /[*?[]/.test(text));
      this.#expansions(node.wordlist ?? [], from, context);
      noteAssigned(this.analysis, [node.name.value], node.name.text, spanOf(node.name, context));
      this.analysis.set([node.name.value]);
    }
    return union(start, eitherWay(this.#node(node.body, start, context)));
  }

  #redirects(redirects: readonly Syntax.Redirection[], from: Directories, context: CodeContext): void {
    this.#expansions(redirects, from, context);
    for (const redirect of redirects) {
      if (redirect.type !== 'Redirect' || !redirect.target) continue;
      const target = readWord(redirect.target, this.analysis.homeIsKnown);
      const place = { span: spanOf(redirect, context), directories: this.analysis.possibleDirectories(from) };
      for (const kind of accessesOf(redirect, target))
        this.analysis.add({ kind, text: target.source, target, ...place });
    }
  }

  #command(node: Syntax.Command, from: Directories, context: CodeContext): ExitDirectories {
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
          this.analysis.set([assignment.name]);
        }
      };
      if (node.name && assignments.every(({ text }) => !/\$[{([]/.test(text))) this.analysis.inSubshell(read);
      else read();
    }
    const lastWord = written.at(-1)?.pos ?? 0;
    if (!context.bash && redirects.some(({ operator, pos }) => operator.startsWith('&') && pos < lastWord)) {
      this.#unreadable(node, '&>', 'only bash reads it as a redirect', context);
    }
    const words = written.map((word) => readWord(word, this.analysis.homeIsKnown));
    const call = {
      words,
      variables,
      assignments: assignments.map(({ text }) => text),
      input: inputOf(redirects),
      span: spanOf(node, context),
      sameShell: true,
    };
    this.#redirects(redirects, from, context);
    const outcome = readCommand(this, call, from, {
      ...context,
      hasInput: context.hasInput || redirects.some(feedsInput),
    });
    const exits = words[0]?.source === 'exit' && words.length <= 2 && redirects.length === 0;
    return exits && words.every((word) => !word.computed && word.text !== '--help') ? staysIn([]) : outcome;
  }
}

/** Everything that a shell line would run, read or write. */
export const readLine = (line: string, shell: ShellState): ShellOperation[] => analyseLine(line, shell).finish();

export function analyseLine(line: string, shell: ShellState): LineAnalysis {
  const analysis = new LineAnalysis(shell);
  const unreadable = (why: string, unreadableKind?: UnreadableKind): void =>
    void analysis.all.push({ kind: 'unreadable', text: line, span: [0, line.length], unreadable: why, unreadableKind });
  try {
    if (line.length > MAX_LINE) throw new OverBudget();
    if (line.includes('\0')) unreadable('it holds a NUL character');
    new LineReader(analysis).code(line, [shell.cwd], { within: null, depth: 0, bash: true, hasInput: false });
    if (analysis.hasSubstitutionInData && analysis.evaluatesData)
      unreadable('it may evaluate data that holds a substitution');
    else if (analysis.readsData && analysis.doesArithmetic)
      unreadable('bash may run code from the data that it takes for a number or a name', 'script');
  } catch (error) {
    if (!(error instanceof OverBudget || error instanceof RangeError)) throw error;
    unreadable('it is too long or too deeply nested; split it up', 'unread');
  }
  return analysis;
}
