import { quoted, records } from "./api";
import { badge, count, duration, empty, h, table, time, tone } from "./dom";
import { type Box, graph } from "./graph";
import { action, live } from "./page";

export const extracts = live(async () => {
  const [all, history] = await Promise.all([
    records(
      ["extract_name", "schema_name", "name", "source", "reads", "rows", "refreshed", "next_refresh", "error"],
      "(SELECT e.*, to_json(e.inputs) AS reads, e.row_count AS rows, schema_name, name FROM system.extracts e JOIN system.tables ON table_name = extract_name) e ORDER BY extract_name",
    ),
    records(
      ["extract_name", "state", "mode", "node", "user_name", "requested", "finished", "duration_ms", "rows_read", "rows_added", "rows_removed", "error"],
      "system.refreshes ORDER BY requested DESC, extract_name LIMIT 100",
    ),
  ]);
  if (all.length === 0) return [empty("There are no extracts.", "CREATE EXTRACT customers FROM shop AS 'select * from customers'")];
  type Extract = (typeof all)[number];
  const active = (e: Extract) => history.findLast((r) => r.extract_name === e.extract_name && ["queued", "running", "ready"].includes(r.state ?? ""));
  const state = (e: Extract) => (active(e) ? (active(e)?.state === "queued" ? "queued" : "running") : e.error ? "failed" : "ready");
  const boxes: Box[] = all.map((e) => ({
    id: `table ${e.extract_name}`,
    inputs: e.source ? [`source ${e.source}`] : (JSON.parse(e.reads ?? "[]") as string[]).map((name) => `table ${name}`),
    tone: tone(state(e)),
    content: [h("strong", {}, e.extract_name), h("span", { class: "quiet" }, `${state(e)} · ${count(e.rows)} rows`)],
  }));
  for (const id of new Set(boxes.flatMap((box) => box.inputs))) {
    const [kind, name] = [id.split(" ", 1)[0], id.slice(id.indexOf(" ") + 1)];
    if (!boxes.some((box) => box.id === id)) boxes.push({ id, inputs: [], tone: "", content: [h("strong", {}, name), h("span", { class: "quiet" }, kind)] });
  }
  const progress = (e: Extract) => {
    const read = Number(active(e)?.rows_read);
    const known = read > 0 && read < Number(e.rows) ? { value: read, max: Number(e.rows) } : undefined;
    return active(e) ? h("span", {}, h("progress", { ...known, "aria-label": "Rows read, of those last time" }), ` ${count(read)} rows read`) : e.error;
  };
  return [
    graph("Dependencies", boxes, 54),
    table(
      "Extracts",
      [
        ["Extract", (e) => e.extract_name],
        ["State", (e) => badge(state(e))],
        ["Rows", (e) => count(e.rows), "number"],
        ["Refreshed (UTC)", (e) => time(e.refreshed)],
        ["Next (UTC)", (e) => time(e.next_refresh)],
        ["Progress", progress, "wrap"],
        ["Action", (e) => action("Refresh", e.extract_name ?? "", `REFRESH ${quoted(e.schema_name ?? "")}.${quoted(e.name ?? "")} NOWAIT`)],
      ],
      all,
    ),
    h("h2", {}, "History"),
    history.length === 0
      ? empty("No refresh is on record.")
      : table(
          "History",
          [
            ["Extract", (r) => r.extract_name],
            ["State", (r) => badge(r.state)],
            ["Mode", (r) => r.mode],
            ["By", (r) => r.user_name ?? "schedule"],
            ["Node", (r) => r.node],
            ["Requested (UTC)", (r) => time(r.requested)],
            ["Time", (r) => duration(r.duration_ms), "number"],
            ["Read", (r) => count(r.rows_read), "number"],
            ["Added", (r) => count(r.rows_added), "number"],
            ["Removed", (r) => count(r.rows_removed), "number"],
            ["Error", (r) => r.error, "wrap"],
          ],
          history,
        ),
  ];
});
