import { defaultKeymap, history, historyKeymap } from '@codemirror/commands';
import { yaml } from '@codemirror/lang-yaml';
import { HighlightStyle, syntaxHighlighting } from '@codemirror/language';
import { lintGutter, setDiagnostics } from '@codemirror/lint';
import { Annotation } from '@codemirror/state';
import { EditorView, keymap, lineNumbers } from '@codemirror/view';
import { tags } from '@lezer/highlight';
import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { completion } from './completion.js';
import { LARGEST_EDITABLE, sizeOf, type Source } from './files.js';
import { Limited } from './Limited.js';
import type { Problem } from './problems.js';
import { some } from './wording.js';

const fromOutside = Annotation.define<boolean>();
const colours = HighlightStyle.define([
  { tag: [tags.propertyName, tags.definition(tags.propertyName)], color: 'var(--code-key)' },
  { tag: tags.string, color: 'var(--code-string)' },
  { tag: tags.labelName, color: 'var(--code-anchor)' },
  { tag: [tags.comment, tags.meta], color: 'var(--muted)', fontStyle: 'italic' },
]);
const SIGNS = { error: '✕', warning: '!', note: 'i' };

interface Props {
  source: Source;
  problems: Problem[];
  onEdit(text: string): void;
  onLargePaste(text: string): void;
}

export function Editor({ source, problems, onEdit, onLargePaste }: Props): JSX.Element {
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView | undefined>(undefined);

  useEffect(() => {
    const paste = (event: ClipboardEvent): boolean => {
      const text = event.clipboardData?.getData('text/plain') ?? '';
      if (text.length > LARGEST_EDITABLE) onLargePaste(text);
      return text.length > LARGEST_EDITABLE;
    };
    view.current = new EditorView({
      parent: parent.current as HTMLElement,
      extensions: [
        [lineNumbers(), lintGutter(), history(), keymap.of([...defaultKeymap, ...historyKeymap])],
        [yaml(), syntaxHighlighting(colours), completion],
        EditorView.contentAttributes.of({ 'aria-label': 'Manifests, as YAML or JSON', tabindex: '0' }),
        // The page opens a dropped file; the editor would insert it.
        EditorView.domEventHandlers({ paste, drop: (event) => Boolean(event.dataTransfer?.files.length) }),
        EditorView.updateListener.of(({ docChanged, transactions, state }) => {
          if (docChanged && !transactions.some((change) => change.annotation(fromOutside)))
            onEdit(state.doc.toString());
        }),
      ],
    });
    return () => view.current?.destroy();
  }, []);

  useEffect(() => {
    const [editor, text] = [view.current, source.text ?? ''];
    if (!editor || source.isTyped) return;
    editor.dispatch({
      changes: { from: 0, to: editor.state.doc.length, insert: text },
      annotations: fromOutside.of(true),
      selection: { anchor: 0 },
      scrollIntoView: true,
    });
  }, [source]);

  useEffect(() => {
    const editor = view.current;
    const diagnostics = problems.flatMap(({ line, severity, message, fix }) => {
      if (!editor || !line || line > editor.state.doc.lines || source.text === undefined) return [];
      const { from, to, text } = editor.state.doc.line(line);
      const level = severity === 'note' ? ('info' as const) : severity;
      return {
        from: from + text.length - text.trimStart().length,
        to,
        severity: level,
        message: fix ? `${message}\nFix: ${fix}` : message,
      };
    });
    editor?.dispatch(setDiagnostics(editor.state, diagnostics));
  }, [problems]);

  const show = (line: number): void => {
    const editor = view.current;
    const anchor = editor?.state.doc.line(Math.min(line, editor.state.doc.lines)).from ?? 0;
    editor?.dispatch({ selection: { anchor }, effects: EditorView.scrollIntoView(anchor, { y: 'center' }) });
    editor?.focus();
  };

  return (
    <>
      {source.files && (
        <p class="notice">
          Loaded: {some(source.files.map(({ name }) => name))}. At {(sizeOf(source.files) / 1e6).toFixed(1)} MB that is
          too large to edit here, or to keep. Typing below starts afresh.
        </p>
      )}
      <div class="editor" ref={parent} />
      <div class="problems" role="group" aria-label="Errors and lint findings" tabIndex={0}>
        {problems.length === 0 && <p class="muted">✓ Lint finds nothing.</p>}
        <Limited as="ul" items={problems} first={30} noun="findings">
          {({ severity, code, message, file, line, fix, manifest }) => (
            <li class={`problem ${severity}`}>
              <span class="sign" aria-hidden="true">
                {SIGNS[severity]}
              </span>
              <div>
                <strong>{severity}</strong> {code && <code>{code}</code>}{' '}
                {line &&
                  (source.files ? (
                    `${file}, line ${line}`
                  ) : (
                    <button class="link" onClick={() => show(line)}>
                      line {line}
                    </button>
                  ))}
                <p>{message}</p>
                {fix && <p class="muted">Fix: {fix}</p>}
                {manifest && <pre>{manifest}</pre>}
              </div>
            </li>
          )}
        </Limited>
      </div>
    </>
  );
}
