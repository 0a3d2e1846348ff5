import { records, watcher } from "./api";
import { badge, type Column, count, empty, h, table, tone } from "./dom";
import { live } from "./page";

const states = ["ready", "joining", "leaving", "stale", "down"];

export const cluster = live(async () => {
  const [nodes, zones, sessions] = await Promise.all([
    records(["name", "role", "alive", "leader", "address", "draining", "disk_full", "stale"], "system.nodes ORDER BY name"),
    records(
      ["table_name", "node", "copies", "total"],
      `(SELECT table_name, node, string_agg(zone || ' ' || state, ',' ORDER BY zone) AS copies, sum(row_count) AS total
      FROM system.zones GROUP BY 1, 2) z ORDER BY table_name`,
    ),
    records(["node", "state"], "system.sessions WHERE application_name <> $1", watcher),
  ]);
  const down = nodes.filter((n) => n.alive !== "t").length;
  const behind = zones.reduce((n, z) => n + (z.copies?.match(/joining|stale|down/g)?.length ?? 0), 0);
  const cards = nodes.map((n) => {
    const own = sessions.filter((s) => s.node === n.name);
    const rows = zones.filter((z) => z.node === n.name).reduce((sum, z) => sum + Number(z.total), 0);
    const figure = (label: string, value: number) => h("div", {}, h("dd", {}, n.alive === "t" ? count(value) : "–"), h("dt", {}, label));
    return h(
      "article",
      { class: "card", "aria-label": `Node ${n.name}` },
      h(
        "h3",
        {},
        n.name,
        badge(n.alive === "t" ? "up" : "down"),
        n.stale === "t" && badge("stale"),
        n.disk_full === "t" && badge("disk full"),
        n.draining && n.draining !== "f" && badge("draining"),
      ),
      h("p", { class: "quiet" }, [n.role, n.leader === "t" && "leader", n.address].filter(Boolean).join(" · ")),
      h("dl", {}, figure("running", own.filter((s) => s.state === "active").length), figure("sessions", own.length), figure("rows", rows)),
    );
  });
  const copies = new Map(zones.map((z) => [`${z.node} ${z.table_name}`, z.copies ?? ""]));
  const held = (node: string | null): Column<string | null> => [
    node ?? "",
    (name) =>
      h(
        "span",
        { class: "zones" },
        ...(copies.get(`${node} ${name}`)?.split(",") ?? []).map((copy) => {
          const [zone, state = ""] = copy.split(" ");
          return h("span", { class: `zone ${tone(state)}`, title: `Zone ${zone}: ${state}` }, zone);
        }),
      ),
  ];
  const tables = [...new Set(zones.map((z) => z.table_name))];
  return [
    h(
      "p",
      { class: `summary ${down ? "bad" : behind ? "warn" : "good"}` },
      `${nodes.length - down} of ${nodes.length} nodes are up. ${behind ? `${count(behind)} copies of zones are down or catching up.` : "Every copy is current."}`,
    ),
    h("div", { class: "cards" }, ...cards),
    h("h2", {}, "Zones by node", h("span", { class: "legend" }, ...states.map(badge))),
    tables.length
      ? table("Zones by node", [["Table", (name) => name], ...nodes.map((n) => held(n.name))], tables)
      : empty("There are no tables yet.", "hyades load flights flights.csv"),
  ];
});
