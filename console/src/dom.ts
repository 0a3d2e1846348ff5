// Everything reaches the page through these, as text or as an attribute, and never as markup.

export type Child = Node | string | null | undefined | false;
type Attributes = Record<string, string | number | ((event: Event) => void)>;

function fill<T extends Element>(element: T, attributes: Attributes, children: Child[]): T {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

export function h<K extends keyof HTMLElementTagNameMap>(tag: K, attributes: Attributes = {}, ...children: Child[]): HTMLElementTagNameMap[K] {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag: string, attributes: Attributes = {}, ...children: Child[]): SVGElement {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const tones: Record<string, string> = {
  up: "good",
  ready: "good",
  done: "good",
  running: "busy",
  queued: "busy",
  starting: "busy",
  joining: "busy",
  leaving: "busy",
  stale: "warn",
  cancelled: "warn",
  down: "bad",
  failed: "bad",
  stopped: "bad",
};

export const tone = (state: string): string => tones[state] ?? "warn";
export const badge = (state: string | null): Child => state && h("span", { class: `badge ${tone(state)}` }, state);
export const empty = (text: string, example = ""): HTMLElement => h("div", { class: "empty" }, h("p", {}, text), example && h("code", {}, example));
export const loading = (): HTMLElement => h("p", { class: "empty", role: "status" }, "Loading…");
export const problem = (error: unknown): HTMLElement => h("pre", { class: "problem", role: "alert" }, error instanceof Error ? error.message : String(error));
export const count = (text: string | number | null): string => (text === null ? "" : Math.round(Number(text)).toLocaleString("en"));
export const time = (text: string | null): string => text?.slice(0, 19) ?? "";

export function duration(ms: string | number | null): string {
  if (ms === null) return "";
  return Number(ms) < 1000 ? `${Math.round(Number(ms))} ms` : `${(Number(ms) / 1000).toFixed(1)} s`;
}

/** A column's heading, its cell for a row, and the cell's class. */
export type Column<T> = [heading: string, cell: (row: T) => Child, kind?: "number" | "code" | "wrap"];

export function table<T>(label: string, columns: Column<T>[], rows: T[]): HTMLElement {
  const head = h("tr", {}, ...columns.map(([heading, , kind]) => h("th", { scope: "col", class: kind === "number" ? kind : "" }, heading)));
  const body = rows.map((row) => h("tr", {}, ...columns.map(([, cell, kind]) => h("td", { class: kind ?? "" }, cell(row)))));
  return h(
    "div",
    { class: "scroll", tabindex: 0, role: "region", "aria-label": label, "data-key": label },
    h("table", {}, h("thead", {}, head), h("tbody", {}, ...body)),
  );
}
