import { autocompletion, closeBrackets, closeCompletion, completeAnyWord, completeFromList } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { PostgreSQL, sql } from "@codemirror/lang-sql";
import { HighlightStyle, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { sparql } from "@codemirror/legacy-modes/mode/sparql";
import { Compartment, type Extension } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { records } from "./api";

export type Language = "SQL" | "SPARQL";

const colours = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--accent)" },
  { tag: [tags.string, tags.atom], color: "var(--good)" },
  { tag: [tags.number, tags.typeName], color: "var(--warn)" },
  { tag: tags.comment, color: "var(--quiet)" },
]);

const sparqlWords =
  `PREFIX SELECT DISTINCT WHERE CONSTRUCT ASK DESCRIBE FROM NAMED GRAPH OPTIONAL UNION MINUS FILTER EXISTS BIND VALUES GROUP ORDER BY HAVING LIMIT OFFSET
  INSERT DELETE DATA COUNT SUM AVG MIN MAX SAMPLE GROUP_CONCAT STR LANG DATATYPE BOUND REGEX CONTAINS STRSTARTS CONCAT COALESCE`.split(/\s+/);

async function support(language: Language): Promise<Extension> {
  if (language === "SPARQL") {
    const mode = StreamLanguage.define(sparql);
    return [mode, mode.data.of({ autocomplete: completeFromList(sparqlWords) }), mode.data.of({ autocomplete: completeAnyWord })];
  }
  const columns = await records(["table_name", "column_name"], "system.columns ORDER BY table_name, position").catch(() => []);
  const schema = new Map<string, string[]>();
  for (const c of columns) schema.set(c.table_name ?? "", [...(schema.get(c.table_name ?? "") ?? []), c.column_name ?? ""]);
  const bare = [...new Set(columns.map((c) => c.column_name ?? ""))].filter((name) => /^[a-z_]\w*$/.test(name));
  return [
    sql({ dialect: PostgreSQL, schema: Object.fromEntries(schema), upperCaseKeywords: true }),
    PostgreSQL.language.data.of({ autocomplete: completeFromList(bare) }),
  ];
}

export function editor(text: string, language: Language, run: () => void, changed: (text: string) => void): EditorView {
  const slot = new Compartment();
  const view: EditorView = new EditorView({
    doc: text,
    extensions: [
      keymap.of([
        {
          key: "Mod-Enter",
          run: () => {
            closeCompletion(view);
            run();
            return true;
          },
        },
        ...defaultKeymap,
        ...historyKeymap,
      ]),
      lineNumbers(),
      history(),
      closeBrackets(),
      autocompletion({ icons: false }),
      EditorView.lineWrapping,
      syntaxHighlighting(colours),
      slot.of([]),
      placeholder(language === "SQL" ? "SELECT * FROM system.tables" : "SELECT * { ?s ?p ?o } LIMIT 100"),
      EditorView.contentAttributes.of({ "aria-label": `${language} editor` }),
      EditorView.updateListener.of((update) => update.docChanged && changed(update.state.doc.toString())),
    ],
  });
  void support(language).then((extension) => view.dispatch({ effects: slot.reconfigure(extension) }));
  return view;
}
