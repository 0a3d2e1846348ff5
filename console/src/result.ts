import type { Cell, Result } from "./api";
import { type Column, count, empty, h, svg, table } from "./dom";
import { type Box, graph } from "./graph";

const isNumber = (type: string): boolean => /^(smallint|integer|bigint|real|double precision|numeric)[^[]*$/.test(type);
const gridRows = 1000;

export function grid({ columns, rows }: Result): HTMLElement {
  const shown = columns.map(
    ({ name, type }, i): Column<Cell[]> => [name, (row) => row[i]?.slice(0, 2000) ?? h("span", { class: "quiet" }, "NULL"), isNumber(type) ? "number" : "wrap"],
  );
  return h(
    "div",
    {},
    table("Result", shown, rows.slice(0, gridRows)),
    rows.length === 0 && empty("No rows."),
    rows.length > gridRows && h("p", { class: "quiet" }, `The grid shows the first ${count(gridRows)} rows. The download has ${count(rows.length)}.`),
  );
}

/** csv puts an apostrophe before text that a spreadsheet would run as a formula. */
export function csv({ columns, rows }: Result): string {
  const field = (cell: Cell, numeric: boolean) => {
    if (cell === null || (numeric && Number.isFinite(Number(cell)))) return cell ?? "";
    return `"${/^[=+\-@\t\r]/.test(cell) ? "'" : ""}${cell.replaceAll('"', '""')}"`;
  };
  const lines = [columns.map((c) => field(c.name, false)), ...rows.map((row) => row.map((cell, i) => field(cell, isNumber(columns[i]?.type ?? ""))))];
  return `\ufeff${lines.map((line) => line.join(",")).join("\r\n")}\r\n`;
}

/** chart draws the first column against up to four numeric ones: as lines if there are many rows, and otherwise as bars. */
export function chart({ columns, rows }: Result): HTMLElement {
  const series = columns.flatMap((c, i) => (i > 0 && isNumber(c.type) ? [{ name: c.name, i }] : [])).slice(0, 4);
  const value = (row: Cell[], i: number) => (row[i] === null ? Number.NaN : Number(row[i]));
  const values = series.flatMap(({ i }) => rows.map((row) => value(row, i))).filter(Number.isFinite);
  if (values.length === 0) return empty("A chart needs a column of labels, and then one of numbers.");
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const magnitude = 10 ** Math.floor(Math.log10((high - low || 1) / 4));
  const tick = magnitude * ([1, 2, 5].find((n) => (high - low) / (n * magnitude) <= 6) ?? 10);
  const [first, last] = [Math.floor(low / tick), Math.max(Math.ceil(high / tick), Math.floor(low / tick) + 1)];
  const [left, step] = [64, 920 / rows.length];
  const y = (v: number) => 290 - ((v / tick - first) / (last - first)) * 275;
  const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
  const axis = Array.from({ length: last - first + 1 }, (_, n) => (first + n) * tick).flatMap((v) => [
    svg("line", { x1: left, x2: 984, y1: y(v), y2: y(v) }),
    svg("text", { x: left - 8, y: y(v) + 4, "text-anchor": "end" }, compact.format(v)),
  ]);
  const every = Math.ceil(rows.length / 12);
  const labels = rows.map(
    (row, n) =>
      n % every === 0 &&
      svg("text", { x: left + (n + 0.5) * step, y: 312, "text-anchor": "middle" }, (row[0] ?? "NULL").slice(0, Math.floor((step * every) / 7))),
  );
  const marks = series.flatMap(({ name, i }, s) => {
    const points = rows.map((row, n) => ({ row, n, v: value(row, i) })).filter(({ v }) => Number.isFinite(v));
    if (rows.length > 40) return [svg("polyline", { class: `series${s}`, points: points.map(({ n, v }) => `${left + (n + 0.5) * step},${y(v)}`).join(" ") })];
    const width = (step * 0.7) / series.length;
    return points.map(({ row, n, v }) =>
      svg(
        "rect",
        { class: `series${s}`, x: left + (n + 0.15) * step + s * width, width, y: Math.min(y(v), y(0)), height: Math.abs(y(v) - y(0)) },
        svg("title", {}, `${row[0]}: ${name} ${row[i]}`),
      ),
    );
  });
  return h(
    "figure",
    { class: "chart" },
    h("figcaption", {}, ...series.map(({ name }, s) => h("span", { class: `series${s}` }, `■ ${name}`))),
    svg("svg", { viewBox: "0 0 1000 322", role: "img", "aria-label": `A chart by ${columns[0]?.name}` }, ...axis, ...marks, ...labels),
  );
}

/** plan draws the fragments that EXPLAIN ANALYZE lists. */
export function plan({ rows }: Result): HTMLElement {
  const text = rows.map((row) => row[0]).join("\n");
  const milliseconds = (part: string) => Number(/time=([\d.]+)/.exec(part)?.[1] ?? 0);
  const total = /^Result.*/m.exec(text)?.[0] ?? "";
  if (total === "") return h("div", {}, h("p", { class: "note" }, "It was not run, as that could change something."), h("pre", {}, text));
  const parts = text.split(/^(?=\S)/m).filter((part) => !part.startsWith("Result"));
  const boxes = parts.map((part): Box => {
    const line = (name: string) => new RegExp(`^  ${name}: (.*)`, "m").exec(part)?.[1];
    const [title = "", route] = (part.split("\n")[0] ?? "").split(": ");
    const measured = line("Actual") ?? total.replace("Result: ", "");
    return {
      id: /^Fragment (\d+)/.exec(part)?.[1] ?? title,
      inputs: line("Reads fragments")?.split(", ") ?? [],
      tone: "busy",
      content: [
        h("strong", {}, title),
        h("span", { title: line("Steps") ?? "" }, line("Steps")),
        h("span", { class: "quiet" }, route),
        h("span", {}, `${count(/rows=(\d+)/.exec(measured)?.[1] ?? 0)} rows · ${milliseconds(measured)} ms`),
        h("meter", { value: milliseconds(measured), max: milliseconds(total), "aria-label": "Share of the query's time" }),
      ],
    };
  });
  return h("div", {}, graph("Plan", boxes, 124), h("pre", {}, text));
}
