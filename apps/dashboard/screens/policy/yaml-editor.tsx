import { defaultKeymap, history, historyKeymap, isolateHistory } from '@codemirror/commands';
import { yaml } from '@codemirror/lang-yaml';
import { HighlightStyle, indentOnInput, syntaxHighlighting } from '@codemirror/language';
import { lintGutter, setDiagnostics } from '@codemirror/lint';
import { Annotation, EditorState, type Text } from '@codemirror/state';
import { EditorView, highlightSpecialChars, keymap, lineNumbers } from '@codemirror/view';
import { tags } from '@lezer/highlight';
import { useEffect, useEffectEvent, useImperativeHandle, useLayoutEffect, useRef, type Ref } from 'react';
import { flushSync } from 'react-dom';
import type { PolicyProblem } from '#protocol';
import { styleNonce } from '../../data/security.ts';

export type PolicyDiagnostic = PolicyProblem & { severity: 'error' | 'warning' };

export interface EditorHandle {
  goTo: (diagnostic: PolicyDiagnostic) => void;
}

const COLOURS = HighlightStyle.define([
  { tag: tags.propertyName, color: 'var(--ink-blue)' },
  { tag: tags.string, color: 'var(--ink-green)' },
  { tag: [tags.comment, tags.punctuation, tags.meta], color: 'var(--ink-gray)' },
]);

const LOOK = EditorView.theme({
  '&': { maxHeight: 'max(20rem, 100dvh - 24rem)', fontSize: '0.8125rem' },
  '&.cm-focused': { outline: 'none' },
  '.cm-scroller': {
    fontFamily: 'var(--mantine-font-family-monospace)',
    fontVariantLigatures: 'none',
    lineHeight: 1.65,
  },
  '.cm-content, .cm-gutter': { minHeight: '16rem' },
  '.cm-content': { padding: '10px 0', caretColor: 'currentColor' },
  '.cm-gutters': { border: 'none', background: 'var(--sunken)', color: 'var(--ink-gray)' },
  '&.cm-focused .cm-gutters': { boxShadow: 'inset 2px 0 var(--ink-green)' },
  '.cm-lineNumbers .cm-gutterElement': { paddingLeft: '12px' },
  '.cm-line': { padding: '0 12px' },
  '.cm-specialChar': { color: 'var(--ink-red)' },
  '.cm-lintRange-error': { backgroundColor: 'var(--wash-red)' },
  '.cm-lintRange-warning': { backgroundColor: 'var(--wash-yellow)' },
  '.cm-tooltip': { maxWidth: '30rem', border: '1px solid var(--line)', background: 'var(--surface)' },
});

/** When Chromium itself replaces a coloured selection, it writes a style attribute, which the content security policy forbids. */
const TYPE_OVER = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, editor) {
    const { state } = editor;
    if (inputType !== 'insertText' || data === null || state.selection.main.empty) return false;
    if (!state.readOnly)
      editor.dispatch(state.replaceSelection(data), { userEvent: 'input.type', scrollIntoView: true });
    return true;
  },
});

const fromOutside = Annotation.define<true>();

/** The range from the diagnostic's column to the end of its line. */
function rangeOf(doc: Text, { line, column }: PolicyDiagnostic): { from: number; to: number } {
  const { from, to } = doc.line(Math.min(Math.max(line ?? 1, 1), doc.lines));
  const start = from + (column ?? 1) - 1;
  return { from: start < to ? start : from, to };
}

interface YamlEditorProps {
  label: string;
  value: string;
  /** Without this, the text is read only. */
  onChange?: (value: string) => void;
  /** Undefined while a check is running. Until it ends, the existing marks move with the text. */
  diagnostics?: PolicyDiagnostic[];
  ref?: Ref<EditorHandle>;
}

export function YamlEditor({ label, value, onChange, diagnostics, ref }: YamlEditorProps) {
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const readOnly = !onChange;
  // Render synchronously, since a render after the next key press would put the older text back.
  const changed = useEffectEvent((text: string) => flushSync(() => onChange?.(text)));
  const firstValue = useEffectEvent(() => value);

  useEffect(() => {
    const editor = new EditorView({
      parent: parent.current ?? undefined,
      doc: firstValue(),
      extensions: [
        [lineNumbers(), lintGutter(), history(), indentOnInput(), yaml(), syntaxHighlighting(COLOURS), LOOK],
        highlightSpecialChars({ addSpecialChars: /[\u00a0\u202a-\u202c\u2060\u2068\u200c-\u200d]/ }),
        keymap.of([...defaultKeymap, ...historyKeymap]),
        EditorState.readOnly.of(readOnly),
        TYPE_OVER,
        EditorView.lineWrapping,
        EditorView.cspNonce.of(styleNonce),
        EditorView.contentAttributes.of({ 'aria-label': label, tabindex: '0' }),
        EditorView.updateListener.of(({ docChanged, transactions, state }) => {
          if (docChanged && !transactions.some((change) => change.annotation(fromOutside)))
            changed(state.doc.toString());
        }),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, [label, readOnly]);

  useLayoutEffect(() => {
    const editor = view.current;
    if (!editor || editor.state.toText(value).eq(editor.state.doc)) return;
    const changes = { from: 0, to: editor.state.doc.length, insert: value };
    editor.dispatch({ changes, annotations: [fromOutside.of(true), isolateHistory.of('full')] });
  }, [value]);

  useEffect(() => {
    const editor = view.current;
    if (!editor || !diagnostics) return;
    const marks = diagnostics
      .filter(({ line }) => line !== null)
      .map((diagnostic) => ({
        ...rangeOf(editor.state.doc, diagnostic),
        severity: diagnostic.severity,
        message: diagnostic.message,
      }));
    editor.dispatch(setDiagnostics(editor.state, marks));
  }, [diagnostics]);

  useImperativeHandle(ref, () => ({
    goTo(diagnostic) {
      const editor = view.current;
      editor?.dispatch({ selection: { anchor: rangeOf(editor.state.doc, diagnostic).from }, scrollIntoView: true });
      editor?.focus();
    },
  }));

  return <div ref={parent} />;
}
