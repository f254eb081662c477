import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { EditorView } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const tint = (color: string, percent: number) => `color-mix(in srgb, var(--${color}) ${percent}%, transparent)`;

/** In the page's CSS variables, so that it is light or dark with the page. */
export const editorTheme = [
  EditorView.theme({
    "&": { height: "100%", fontSize: "13px", color: "var(--text)" },
    "&.cm-focused": { outline: "none" },
    ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.6", fontVariantLigatures: "none" },
    ".cm-content": { padding: "10px 0", caretColor: "var(--text)" },
    ".cm-gutters": { background: "var(--surface)", color: "var(--muted)", border: "none", paddingLeft: "8px" },
    "&.cm-focused .cm-activeLine": { background: tint("accent", 7) },
    ".cm-activeLine": { background: "none" },
    "&.cm-focused .cm-matchingBracket": { background: tint("accent", 25) },
    ".cm-lintRange-error": { backgroundImage: "none", textDecoration: "underline wavy var(--bad)", textUnderlineOffset: "3px" },
    ".cm-tooltip": {
      background: "var(--surface)",
      border: "1px solid var(--line)",
      borderRadius: "6px",
      boxShadow: "var(--shadow)",
    },
    ".cm-tooltip.cm-tooltip-autocomplete > ul": { fontFamily: "var(--mono)" },
    ".cm-tooltip.cm-tooltip-autocomplete > ul > li": { padding: "3px 10px" },
    ".cm-tooltip.cm-tooltip-autocomplete > ul > li[aria-selected]": { background: tint("accent", 18), color: "inherit" },
    ".cm-completionDetail": { color: "var(--muted)", fontStyle: "normal", marginLeft: "1.5em" },
    "&.cm-merge-b .cm-changedLine": { background: tint("good", 12) },
    "&.cm-merge-b .cm-changedText": { background: tint("good", 25) },
    ".cm-deletedChunk": { background: tint("bad", 12) },
    "&.cm-merge-b .cm-deletedChunk .cm-deletedText": { background: tint("bad", 25) },
  }),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: tags.keyword, color: "var(--accent)", fontWeight: "600" },
      { tag: tags.string, color: "var(--good)" },
      { tag: [tags.number, tags.bool, tags.null, tags.typeName], color: "var(--warn)" },
      { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
    ]),
  ),
];
