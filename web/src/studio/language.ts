import type { Completion, CompletionSource } from "@codemirror/autocomplete";
import { SQLDialect } from "@codemirror/lang-sql";
import { syntaxTree } from "@codemirror/language";
import type { Diagnostic } from "@codemirror/lint";
import type { EditorState } from "@codemirror/state";
import type { Dataset, Notice } from "../api/types";

const keywords =
  "select from where as with and or not is in like ilike between case when then else end cast try_cast unnest except replace";

export const dialect = SQLDialect.define({
  keywords,
  types: "varchar text bigint int integer double float boolean timestamp date interval decimal",
});

/** A name as SQL must spell it. */
export const identifier = (name: string) =>
  /^[a-z_]\w*$/i.test(name) && !keywords.split(" ").includes(name.toLowerCase()) ? name : `"${name.replaceAll('"', '""')}"`;

export const starterSQL = (dataset: string) => `SELECT *\nFROM ${identifier(dataset)}\n`;

/** The tags of a field, and of the paths into it. */
export const tagsOf = (dataset: Dataset, field: string) =>
  Object.entries(dataset.tags ?? {}).flatMap(([tag, names]) =>
    names.some((name) => name === field || name.startsWith(`${field}.`)) ? [tag] : [],
  );

export interface Vocabulary {
  dataset?: Dataset;
  datasets: string[];
  functions: string[];
}

function expressions({ dataset, functions }: Vocabulary): Completion[] {
  const fields = dataset?.fields.map(({ name, type }) => ({
    label: name,
    apply: identifier(name),
    detail: [type, ...tagsOf(dataset, name)].join(" · "),
    boost: 1,
  }));
  return [
    ...(fields ?? []),
    ...functions.map((name) => ({ label: name, apply: `${name}(`, detail: "function" })),
    ...keywords.split(" ").map((word) => ({ label: word.toUpperCase() })),
  ];
}

export const completeFrom =
  (vocabulary: () => Vocabulary): CompletionSource =>
  (context) => {
    if (!context.view?.hasFocus) return null; // it was left before the list could open
    const word = context.matchBefore(/\w*/);
    if (!word || (word.text === "" && !context.explicit) || /^\d/.test(word.text)) return null;
    if (/String|Comment|Quoted/.test(syntaxTree(context.state).resolveInner(context.pos, -1).name)) return null;
    if (context.matchBefore(/\bas\s+\w*/i)) return null;
    const options = context.matchBefore(/\bfrom\s+\w*/i)
      ? vocabulary().datasets.map((name) => ({ label: name, apply: identifier(name), detail: "dataset" }))
      : expressions(vocabulary());
    return { from: word.from, options, validFor: /^\w*$/ };
  };

/** Marks the word at a fault's line and column, or else the last word, where SQL that is cut short ends. */
export function locate(state: EditorState, { message, source }: Notice): Diagnostic {
  const end = Math.max(state.doc.toString().trimEnd().length - 1, 0);
  let at = end;
  if (source?.line && source.line <= state.doc.lines) {
    const line = state.doc.line(source.line);
    // Columns count characters, and the editor UTF-16 units.
    at = Math.min(end, line.from + [...line.text].slice(0, (source.column ?? 1) - 1).join("").length);
  }
  const word = state.wordAt(at);
  const { from, to } = word && word.to > at ? word : { from: at, to: Math.min(at + 1, state.doc.length) };
  return { from, to, message, severity: "error" };
}
