import { useMemo } from "preact/hooks";

// Records are cut into tokens and never parsed, so that long integers, repeated keys and broken JSON show as they are.
const tokens = /("(?:[^"\\]|\\.)*"?)(\s*:)?|[{}[\],]|[^"{}[\],]+/gs;

const briefLength = 600;
const fullLength = 64 * 1024;

function highlight(text: string, indented: boolean) {
  let depth = 0;
  const newline = () => (indented ? `\n${"  ".repeat(Math.min(Math.max(depth, 0), 16))}` : "");
  return Array.from(text.matchAll(tokens), ([token, quoted, colon], i) => {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    if (token === ",") return indented ? `,${newline()}` : ", ";
    if (token === "{" || token === "[") return token + newline();
    if (token === "}" || token === "]") return newline() + token;
    return (
      <span key={i} class={colon ? "key" : quoted ? "string" : "literal"}>
        {token + (colon && indented ? " " : "")}
      </span>
    );
  });
}

/** The members of a JSON object that have these keys, and how many others it has. */
function pick(text: string, keys: ReadonlySet<string>) {
  const members: string[] = [];
  let [depth, start, others, wanted] = [0, 0, 0, false];
  for (const { 0: token, 1: quoted, 2: colon, index } of text.matchAll(tokens)) {
    if (depth === 1 && colon) [start, wanted] = [index, keys.has(quoted?.slice(1, -1) ?? "")];
    if (depth === 1 && (token === "," || token === "}")) {
      if (wanted) members.push(text.slice(start, index));
      else others++;
      wanted = false;
    }
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
  }
  return members.length ? { text: `{${members.join(",")}}`, others } : { text, others: 0 };
}

interface RecordProps {
  text: string;
  /** Shows all of it, with a key on each line, and not only its start. */
  full?: boolean;
  /** The keys to show, unless it is shown in full. */
  only?: ReadonlySet<string>;
}

/** A record or an output row. */
export function RecordText({ text, full = false, only }: RecordProps) {
  return useMemo(() => {
    const limit = full ? fullLength : briefLength;
    const shown = only && !full && text.length < fullLength ? pick(text, only) : { text, others: 0 };
    return (
      <code class={full ? "record full" : "record"}>
        {highlight(shown.text.slice(0, limit).trimEnd(), full)}
        {shown.text.length > limit && "…"}
        {shown.others > 0 && <i> +{shown.others} unread</i>}
      </code>
    );
  }, [text, full, only]);
}
