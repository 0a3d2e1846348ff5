import { type Child, h, svg } from "./dom";

export interface Box {
  id: string;
  inputs: string[];
  tone: string;
  content: Child[];
}

const [width, gapX, gapY] = [250, 56, 14];

/** graph draws boxes from left to right, each after its inputs. */
export function graph(label: string, boxes: Box[], height: number): HTMLElement {
  const places = new Map<string, { column: number; x: number; y: number }>();
  const filled: number[] = [];
  const place = (box: Box) => {
    let found = places.get(box.id);
    if (!found) {
      const column = Math.max(0, ...boxes.filter((other) => box.inputs.includes(other.id)).map((input): number => place(input).column + 1));
      const row = filled[column] ?? 0;
      filled[column] = row + 1;
      found = { column, x: column * (width + gapX), y: row * (height + gapY) };
      places.set(box.id, found);
    }
    return found;
  };
  const elements = boxes.map((box) =>
    h("div", { class: `box ${box.tone}`, style: `left:${place(box).x}px;top:${place(box).y}px;width:${width}px;height:${height}px` }, ...box.content),
  );
  const edges = boxes.flatMap((box) =>
    box.inputs.map((id) => {
      const [from, to] = [places.get(id), place(box)];
      if (!from) return null;
      const [x, y, end] = [from.x + width, from.y + height / 2, to.y + height / 2];
      return svg("path", { d: `M${x} ${y} C${x + gapX / 2} ${y} ${to.x - gapX / 2} ${end} ${to.x} ${end} m-7 -4 l7 4 l-7 4` });
    }),
  );
  const size = { width: filled.length * (width + gapX) - gapX, height: Math.max(...filled) * (height + gapY) - gapY };
  return h(
    "div",
    { class: "graph", tabindex: 0, role: "group", "aria-label": label, "data-key": label },
    h("div", {}, svg("svg", { ...size, "aria-hidden": "true" }, ...edges), ...elements),
  );
}
