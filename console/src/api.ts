export type Cell = string | null;

export interface Result {
  columns: { name: string; type: string }[];
  rows: Cell[][];
  tag: string;
  truncated?: boolean;
  notices?: { message: string }[];
}

export const maxRows = 10_000;

async function post(path: string, type: string, body: string, signal?: AbortSignal): Promise<Response> {
  const response = await fetch(path, { method: "POST", headers: { "Content-Type": type }, body, signal }).catch((error: unknown) => {
    throw signal?.aborted ? error : new Error("This node does not answer. Any other node has the console too.");
  });
  if (response.status === 401) location.reload();
  if (response.ok) return response;
  if (response.headers.get("Content-Type") !== "application/json") throw new Error((await response.text()).trim());
  const { error } = (await response.json()) as { error: { code: string; message: string; detail?: string; hint?: string; position?: number } };
  throw new Failure([`${error.message} (SQLSTATE ${error.code})`, error.detail, error.hint].filter(Boolean).join("\n"), error.position);
}

export class Failure extends Error {
  /** position counts bytes of the statement, from 1. */
  constructor(
    message: string,
    readonly position?: number,
  ) {
    super(message);
  }
}

async function ask(options: string, query: string, params: string[], signal?: AbortSignal): Promise<Result> {
  const response = await post(`/sql?format=text&limit=${maxRows}&${options}`, "application/json", JSON.stringify({ query, params }), signal);
  return (await response.json()) as Result;
}

export const sql = (query: string, params: string[] = [], signal?: AbortSignal, application = "console"): Promise<Result> =>
  ask(`application=${application}`, query, params, signal);

/** The node sees to it that this changes nothing, whatever the text. */
export const planOf = (query: string, signal: AbortSignal): Promise<Result> => ask("application=console&plan", query, [], signal);

/** The console's own queries go under this name, and are left out of its lists. */
export const watcher = "console-status";

export async function records<K extends string>(columns: K[], rest: string, ...params: string[]): Promise<Record<K, Cell>[]> {
  const { rows } = await sql(`SELECT ${columns.map((name) => `"${name}"`).join(", ")} FROM ${rest}`, params, undefined, watcher);
  return rows.map((row) => Object.fromEntries(columns.map((name, i) => [name, row[i] ?? null])) as Record<K, Cell>);
}

export const quoted = (name: string): string => `"${name.replaceAll('"', '""')}"`;

interface Solutions {
  head: { vars?: string[] };
  boolean?: boolean;
  results?: { bindings: Record<string, { type: string; value: string; datatype?: string }>[] };
}

const text = (name: string) => ({ name, type: "text" });

export async function sparql(query: string, signal: AbortSignal): Promise<Result> {
  const updates = !/^(\s|#.*\n|(prefix|base)[^>]*>)*(select|ask|construct|describe)/i.test(query);
  const response = await post("/sparql?application=console", updates ? "application/sparql-update" : "application/sparql-query", query, signal);
  if (updates) return { columns: [], rows: [], tag: "Updated" };
  let result: Pick<Result, "columns" | "rows">;
  if (response.headers.get("Content-Type")?.startsWith("text/turtle")) {
    const lines = (await response.text()).split("\n").filter(Boolean);
    result = { columns: ["subject", "predicate", "object"].map(text), rows: lines.map((line) => /^(\S+) (\S+) (.*) \.$/s.exec(line)?.slice(1) ?? []) };
  } else {
    const { head, boolean, results } = (await response.json()) as Solutions;
    const [names, solutions] = [head.vars ?? [], results?.bindings ?? []];
    const numeric = (name: string) => solutions.every((s) => !s[name] || /XMLSchema#(integer|decimal|double|float|int|long)$/.test(s[name].datatype ?? ""));
    result = results
      ? {
          columns: names.map((name) => ({ name, type: numeric(name) ? "numeric" : "text" })),
          rows: solutions.map((s) => names.map((name) => (s[name] ? (s[name].type === "bnode" ? "_:" : "") + s[name].value : null))),
        }
      : { columns: [text("result")], rows: [[String(boolean)]] };
  }
  return { ...result, rows: result.rows.slice(0, maxRows), truncated: result.rows.length > maxRows, tag: "" };
}
