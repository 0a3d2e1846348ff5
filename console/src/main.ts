import { cluster } from "./cluster";
import { h } from "./dom";
import { extracts } from "./extracts";
import { engines, jobs, queries, tables } from "./lists";
import type { Page } from "./page";
import { query } from "./query";

const home: [string, string, Page] = ["cluster", "Cluster", cluster];
const pages: (typeof home)[] = [
  home,
  ["query", "SQL", query("SQL")],
  ["sparql", "SPARQL", query("SPARQL")],
  ["tables", "Tables", tables],
  ["extracts", "Extracts", extracts],
  ["queries", "Queries", queries],
  ["jobs", "Jobs", jobs],
  ["engines", "Engines", engines],
];

let visit = new AbortController();

function show(): void {
  const [name, argument = ""] = location.hash.slice(1).split("/");
  const [current, title, page] = pages.find(([id]) => id === name) ?? home;
  visit.abort();
  visit = new AbortController();
  document.title = `${title} · Hyades`;
  document
    .querySelector("nav")
    ?.replaceChildren(...pages.map(([id, label]) => h("a", { href: `#${id}`, "aria-current": id === current ? "page" : "false" }, label)));
  const [heading, content] = [h("h1", { tabindex: -1 }, title), h("div")];
  document.querySelector("main")?.replaceChildren(heading, h("div", { id: "outcome", "aria-live": "polite" }), content);
  heading.focus();
  page(content, visit.signal, decodeURIComponent(argument));
}

addEventListener("hashchange", show);
document.querySelector("header form")?.addEventListener("submit", () => sessionStorage.clear());
show();
