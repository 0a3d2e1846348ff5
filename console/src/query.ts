import { Failure, maxRows, planOf, type Result, sparql, sql } from "./api";
import { type Child, count, duration, empty, h, problem } from "./dom";
import { editor, type Language } from "./editor";
import type { Page } from "./page";
import { chart, csv, grid, plan } from "./result";

function download(result: Result): void {
  const href = URL.createObjectURL(new Blob([csv(result)], { type: "text/csv" }));
  h("a", { href, download: result.truncated ? `first-${maxRows}-rows.csv` : "result.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function present(result: Result, took: number): Child[] {
  const notices = (result.notices ?? []).map((n) => h("p", { class: "note" }, n.message));
  if (result.columns.length === 0) return [...notices, h("p", { class: "summary good" }, `${result.tag} · ${duration(took)}`)];
  const body = h("div", {}, grid(result));
  const views = Object.entries({ Grid: grid, Chart: chart }).map(([label, draw], i) => {
    const click = () => {
      for (const [j, button] of views.entries()) button.setAttribute("aria-pressed", String(i === j));
      body.replaceChildren(draw(result));
    };
    return h("button", { type: "button", "aria-pressed": String(i === 0), click }, label);
  });
  const size = `${result.truncated ? "The first " : ""}${count(result.rows.length)} ${result.rows.length === 1 ? "row" : "rows"} · ${duration(took)}`;
  return [
    ...notices,
    h("div", { class: "bar" }, ...views, h("button", { type: "button", click: () => download(result) }, "Download CSV"), h("span", { class: "quiet" }, size)),
    body,
  ];
}

export const query =
  (language: Language): Page =>
  (into, left, given) => {
    const output = h("div", { "aria-live": "polite" }, empty("Ctrl+Enter runs the text, or the part that is selected. Ctrl+Space completes a name."));
    let running: AbortController | undefined;
    const run = async (explain: boolean) => {
      const selection = view.state.selection.main;
      const text = selection.empty ? view.state.doc.toString() : view.state.sliceDoc(selection.from, selection.to);
      if (running || text.trim() === "") return;
      const [controller, started] = [new AbortController(), performance.now()];
      running = controller;
      output.replaceChildren(h("p", { class: "empty" }, "Running… ", h("button", { type: "button", click: () => controller.abort() }, "Cancel")));
      try {
        const send = language === "SPARQL" ? sparql : (query: string, signal: AbortSignal) => sql(query, [], signal);
        const result = await (explain ? planOf : send)(text, controller.signal);
        output.replaceChildren(h("div", {}, ...(explain ? [plan(result)] : present(result, performance.now() - started))));
      } catch (error) {
        output.replaceChildren(problem(controller.signal.aborted ? `Cancelled.${explain ? "" : " A write may already have been committed."}` : error));
        if (error instanceof Failure && error.position && selection.empty) {
          const before = new TextDecoder().decode(new TextEncoder().encode(text).slice(0, error.position - 1));
          view.dispatch({ selection: { anchor: Math.min(before.length, view.state.doc.length) }, scrollIntoView: true });
        }
      } finally {
        running = undefined;
      }
    };
    const view = editor(
      given || (sessionStorage.getItem(language) ?? ""),
      language,
      () => void run(false),
      (text) => sessionStorage.setItem(language, text),
    );
    left.addEventListener("abort", () => view.destroy());
    const explain = language === "SQL" && h("button", { type: "button", click: () => void run(true) }, "Plan");
    into.append(view.dom, h("div", { class: "bar" }, h("button", { type: "button", class: "primary", click: () => void run(false) }, "Run"), explain), output);
    view.focus();
  };
