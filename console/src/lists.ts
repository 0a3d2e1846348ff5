import { type Cell, quoted, records, watcher } from "./api";
import { badge, count, duration, empty, h, table, time } from "./dom";
import { action, live } from "./page";

const link = (page: string, argument: Cell, text: Cell) =>
  h("a", { href: `#${page}/${encodeURIComponent(argument ?? "")}`, "data-key": `${page}/${argument}` }, text);

export const tables = live(async (chosen) => {
  const all = await records(
    ["table_name", "schema_name", "name", "placement", "hash_key", "zone_expression", "zones", "copies", "row_count"],
    "system.tables ORDER BY table_name",
  );
  const t = all.find((row) => row.table_name === chosen);
  const columns = t ? await records(["column_name", "type", "not_null", "default"], "system.columns WHERE table_name = $1 ORDER BY position", chosen) : [];
  if (all.length === 0) return [empty("There are no tables that you may see.", "CREATE TABLE orders (id bigint, total numeric(12,2)) WITH (hash = 'id')")];
  return [
    t && h("h2", {}, chosen, link("query", `SELECT * FROM ${quoted(t.schema_name ?? "")}.${quoted(t.name ?? "")} LIMIT 100`, "Query it")),
    t &&
      table(
        "Columns",
        [
          ["Column", (c) => c.column_name],
          ["Type", (c) => c.type],
          ["Null", (c) => (c.not_null === "t" ? "not null" : "")],
          ["Default", (c) => c.default, "code"],
        ],
        columns,
      ),
    t && h("h2", {}, "All tables"),
    table(
      "Tables",
      [
        ["Table", (r) => link("tables", r.table_name, r.table_name)],
        ["Placement", (r) => r.placement],
        ["By", (r) => r.hash_key ?? r.zone_expression, "code"],
        ["Zones", (r) => r.zones, "number"],
        ["Copies", (r) => r.copies, "number"],
        ["Rows", (r) => count(r.row_count), "number"],
      ],
      all,
    ),
  ];
});

export const queries = live(async () => {
  const all = await records(
    ["pid", "node", "user_name", "state", "started", "duration_ms", "row_count", "error", "query"],
    "system.queries WHERE application_name <> $1 ORDER BY state = 'running' DESC, started DESC LIMIT 100",
    watcher,
  );
  const list = (label: string, rows: typeof all, none: string) => [
    h("h2", {}, label),
    rows.length === 0
      ? empty(none)
      : table(
          label,
          [
            ["State", (q) => badge(q.state)],
            ["Node", (q) => q.node],
            ["User", (q) => q.user_name],
            ["Started (UTC)", (q) => time(q.started)],
            ["Time", (q) => duration(q.duration_ms), "number"],
            ["Rows", (q) => count(q.row_count), "number"],
            ["Statement", (q) => q.query?.slice(0, 400), "code"],
            ["Outcome", (q) => (q.state === "running" ? action("Cancel", `statement ${q.pid}`, "SELECT pg_cancel_backend($1)", q.pid ?? "") : q.error), "wrap"],
          ],
          rows,
        ),
  ];
  return [
    ...list(
      "Running",
      all.filter((q) => q.state === "running"),
      "Nothing is running.",
    ),
    ...list(
      "Recent",
      all.filter((q) => q.state !== "running"),
      "Nothing has run lately.",
    ),
  ];
});

export const jobs = live(async () => {
  const all = await records(
    ["id", "name", "user_name", "state", "node", "submitted", "finished", "result", "error", "messages"],
    "system.jobs ORDER BY submitted DESC LIMIT 200",
  );
  if (all.length === 0) return [empty("There are no jobs. A script submits one:", 'submit_job("nightly", function)')];
  return [
    table(
      "Jobs",
      [
        ["Job", (j) => j.name],
        ["State", (j) => badge(j.state)],
        ["User", (j) => j.user_name],
        ["Node", (j) => j.node],
        ["Submitted (UTC)", (j) => time(j.submitted)],
        ["Last messages", (j) => j.messages?.trimEnd().split("\n").slice(-3).join("\n"), "code"],
        ["Outcome", (j) => (j.finished ? (j.error ?? j.result) : action("Cancel", `job ${j.name}`, `CANCEL JOB ${j.id}`)), "wrap"],
      ],
      all,
    ),
  ];
});

export const engines = live(async () => {
  const [all, streams] = await Promise.all([
    records(["name", "input", "output", "query", "state", "node", "lag", "rows_emitted", "keys", "error"], "system.engines ORDER BY name"),
    records(["name", "oldest_offset", "next_offset", "last_append", "retention_age", "retention_rows"], "system.streams ORDER BY name"),
  ]);
  return [
    all.length === 0
      ? empty("There are no engines.", "CREATE ENGINE e ON trades INTO factors WITH (key = 'sym') AS SELECT mavg(price, 3)")
      : table(
          "Engines",
          [
            ["Engine", (e) => e.name],
            ["State", (e) => badge(e.state)],
            ["Node", (e) => e.node],
            ["Flow", (e) => `${e.input ?? "inserts"} → ${e.output}`],
            ["Lag (rows)", (e) => count(e.lag), "number"],
            ["Emitted", (e) => count(e.rows_emitted), "number"],
            ["Keys", (e) => count(e.keys), "number"],
            ["Metrics", (e) => e.query, "code"],
            ["Error", (e) => e.error, "wrap"],
          ],
          all,
        ),
    h("h2", {}, "Streams"),
    streams.length === 0
      ? empty("There are no streams.", "CREATE STREAM trades (sym text, price float8)")
      : table(
          "Streams",
          [
            ["Stream", (s) => s.name],
            ["Oldest offset", (s) => count(s.oldest_offset), "number"],
            ["Next offset", (s) => count(s.next_offset), "number"],
            ["Last append (UTC)", (s) => time(s.last_append)],
            ["Retention", (s) => s.retention_age ?? (s.retention_rows ? `${count(s.retention_rows)} rows` : "for ever")],
          ],
          streams,
        ),
  ];
});
