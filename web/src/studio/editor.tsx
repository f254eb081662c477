import { acceptCompletion, autocompletion, closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching } from "@codemirror/language";
import { lintKeymap, setDiagnostics } from "@codemirror/lint";
import { unifiedMergeView } from "@codemirror/merge";
import { EditorState, type Extension } from "@codemirror/state";
import { EditorView, highlightActiveLine, keymap, lineNumbers } from "@codemirror/view";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Notice } from "../api/types";
import { editorTheme } from "./editor-theme";
import { completeFrom, dialect, locate, type Vocabulary } from "./language";

// In a shadow root CodeMirror adopts its style sheet, where in a document it would need inline styles to be allowed.
function mount(host: HTMLElement, label: string, doc: string, extensions: Extension): EditorView {
  const root = host.shadowRoot ?? host.attachShadow({ mode: "open" });
  const common = [lineNumbers(), dialect.extension, editorTheme, EditorView.lineWrapping];
  return new EditorView({
    root,
    parent: root,
    doc,
    extensions: [common, EditorView.contentAttributes.of({ "aria-label": label }), extensions],
  });
}

// Left to type over a selection itself, Chromium writes an inline style, which the Content-Security-Policy refuses.
const typeOverSelection = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    const { from, to, empty } = view.state.selection.main;
    if (inputType !== "insertText" || !data || empty) return false;
    const insert = () => view.state.update(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
    if (!view.state.facet(EditorView.inputHandler).some((handle) => handle(view, from, to, data, insert)))
      view.dispatch(insert());
    return true;
  },
});

interface EditorProps {
  sql: string;
  onChange(sql: string): void;
  /** Faults, with the SQL that they were found in. */
  checked?: { sql: string; faults: Notice[] };
  vocabulary: Vocabulary;
  view: { current: EditorView | null };
}

export function Editor(props: EditorProps) {
  const { sql, checked, view } = props;
  const host = useRef<HTMLDivElement>(null);
  const latest = useRef(props);
  latest.current = props;

  useLayoutEffect(() => {
    const editor = mount(host.current as HTMLElement, "SQL", sql, [
      history(),
      highlightActiveLine(),
      bracketMatching(),
      closeBrackets(),
      typeOverSelection,
      autocompletion({ icons: false, override: [completeFrom(() => latest.current.vocabulary)] }),
      // Tab is taken only while there is a completion, so that it still leaves the editor.
      keymap.of([
        { key: "Tab", run: acceptCompletion },
        ...closeBracketsKeymap,
        ...defaultKeymap,
        ...historyKeymap,
        ...lintKeymap,
      ]),
      EditorView.updateListener.of((update) => update.docChanged && latest.current.onChange(update.state.doc.toString())),
    ]);
    view.current = editor;
    return () => editor.destroy();
  }, []);

  useLayoutEffect(() => {
    const editor = view.current;
    if (editor && editor.state.doc.toString() !== sql)
      editor.dispatch({ changes: { from: 0, to: editor.state.doc.length, insert: sql } });
  }, [sql]);

  useLayoutEffect(() => {
    const editor = view.current;
    if (!editor || checked?.sql !== sql) return;
    editor.dispatch(
      setDiagnostics(
        editor.state,
        checked.faults.map((fault) => locate(editor.state, fault)),
      ),
    );
  }, [checked]);

  return <div ref={host} class="editor" />;
}

export function Difference({ before, after }: { before: string; after: string }) {
  const host = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const view = mount(host.current as HTMLElement, "Differences", after, [
      EditorState.readOnly.of(true),
      unifiedMergeView({ original: before, mergeControls: false, diffConfig: { scanLimit: 50_000, timeout: 200 } }),
    ]);
    return () => view.destroy();
  }, [before, after]);
  return <div ref={host} class="editor" />;
}
