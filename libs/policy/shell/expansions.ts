import { forEachChild, type ParsedScript, type SyntaxNode } from 'unbash';
import type { LineAnalysis } from './analysis.ts';
import { parsingCost } from './cost.ts';
import { definesCommand, holdsSubstitution, variablesAssignedIn } from './variables.ts';

export interface ExpansionReader {
  analysis: LineAnalysis;
  bash: boolean;
  substitution(script: ParsedScript): void;
  unreadable(node: SyntaxNode, text: string, why: string): void;
}

const MAX_DEPTH = 200;
const COST_OF_A_NODE = 60;

function evaluate(analysis: LineAnalysis, expression: string): void {
  if (/[A-Za-z_$`]/.test(expression)) analysis.evaluatesData = analysis.doesArithmetic = true;
  analysis.set(variablesAssignedIn(expression));
}

/** Finds the substitutions and assignments inside a word, a here-document, a test or arithmetic. */
export function readExpansions(reader: ExpansionReader, node: SyntaxNode, depth = 0): void {
  const { analysis } = reader;
  analysis.budget.spend(depth > MAX_DEPTH ? Infinity : COST_OF_A_NODE);
  switch (node.type) {
    case 'CommandExpansion':
    case 'ProcessSubstitution':
    case 'ArithmeticCommandExpansion':
      analysis.budget.spend(parsingCost(node.text));
      if (!node.script || node.text.startsWith('${')) reader.unreadable(node, node.text, 'it cannot be parsed');
      analysis.readsData = true;
      if (node.script) reader.substitution(node.script);
      return;
    case 'Word':
      if (/[$`<>]/.test(node.text)) analysis.budget.spend(parsingCost(node.text));
      if (node.parts) break;
      if (holdsSubstitution(node.value)) analysis.hasSubstitutionInData = true;
      // The parser can miss a substitution in a word that starts like `name[`.
      if (/\$[({[]|`|[<>]\(/.test(node.text.replaceAll(/\\./gs, '')))
        reader.unreadable(node, node.text, 'it cannot be parsed');
      break;
    case 'AnsiCQuoted':
    case 'SingleQuoted':
    case 'Literal':
      if (holdsSubstitution(node.value)) analysis.hasSubstitutionInData = true;
      if (node.type === 'AnsiCQuoted' && !reader.bash && node.text.includes("\\'")) {
        reader.unreadable(node, node.text, 'shells differ on where its quotes end');
      }
      return;
    case 'ParameterExpansion': {
      const { operation, parameter, text } = node;
      if (operation?.type === 'Unknown') reader.unreadable(node, text, 'it cannot be parsed');
      if ((operation?.type === 'Transform' && operation.operand.value === 'P') || definesCommand(parameter)) {
        reader.unreadable(node, text, 'it runs text that is computed');
      }
      if (operation?.type === 'Default' && operation.operator.endsWith('=')) analysis.set([parameter]);
      if (operation?.type === 'Slice') evaluate(analysis, `${operation.offset.text} ${operation.length?.text ?? ''}`);
      if (node.index) evaluate(analysis, node.index.text);
      analysis.doesArithmetic ||= node.prefix === '!';
      // Inside double quotes and here-documents, an operand's single quotes protect nothing.
      if (node.prefix === '!' || text.includes("'")) analysis.evaluatesData = true;
      break;
    }
    case 'Assignment': {
      if (node.index) evaluate(analysis, node.index.text);
      const evaluated = /^(S?RANDOM|OPTIND|HISTCMD|PS[0-4])$/.test(node.name);
      analysis.doesArithmetic ||= evaluated || (node.value.type === 'ArrayValue' && node.text.includes(']='));
      analysis.readsData ||= node.value.type === 'ArrayValue' && /[*?]/.test(node.text);
      if (node.value.type === 'ArrayValue' || evaluated) analysis.evaluatesData = true;
      break;
    }
    case 'ArithmeticExpansion':
      analysis.budget.spend(parsingCost(node.text));
      evaluate(analysis, node.text.slice(1));
      break;
    case 'ArithmeticCommand':
      evaluate(analysis, node.body);
      break;
    case 'ArithmeticWord':
      if (!/^\d*$/.test(node.value)) analysis.evaluatesData = analysis.doesArithmetic = true;
      break;
    case 'ArithmeticBinary':
      if (node.left.type === 'ArithmeticWord') evaluate(analysis, node.left.value + node.operator);
      break;
    case 'TestUnary':
      if (node.operator === '-v') evaluate(analysis, node.operand.value);
      break;
    case 'TestBinary':
      if (/^-(eq|ne|[lg][te])$/.test(node.operator)) evaluate(analysis, `${node.left.value} ${node.right.value}`);
      break;
    case 'FileDescriptorVariable':
      evaluate(analysis, `${node.name}=`);
      break;
    default:
  }
  forEachChild(node, (child) => readExpansions(reader, child, depth + 1));
}
