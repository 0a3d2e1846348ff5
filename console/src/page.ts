import { sql } from "./api";
import { type Child, h, loading, problem } from "./dom";

/** A page fills an element, and stops when the signal says that it has been left. */
export type Page = (into: HTMLElement, left: AbortSignal, argument: string) => void;

const interval = 1500;

/** live draws a page again and again. It keeps the last good drawing under an error, and the focus and scrolling across drawings. */
export function live(draw: (argument: string) => Promise<Child[]>): Page {
  return (into, left, argument) => {
    const [trouble, content] = [h("div"), h("div", {}, loading())];
    into.append(trouble, content);
    const update = async () => {
      try {
        const fresh = h("div", {}, ...(await draw(argument)));
        trouble.replaceChildren();
        if (!fresh.isEqualNode(content) && getSelection()?.isCollapsed !== false) replace(content, fresh);
      } catch (error) {
        if (trouble.textContent !== problem(error).textContent) trouble.replaceChildren(problem(error));
        content.querySelector("[role=status]")?.remove();
      }
    };
    void (async () => {
      for (; !left.aborted; await new Promise((resolve) => setTimeout(resolve, interval))) if (!document.hidden) await update();
    })();
  };
}

function replace(content: HTMLElement, fresh: HTMLElement): void {
  const keyed = () => [...content.querySelectorAll<HTMLElement>("[data-key]")];
  const before = new Map(keyed().map((e) => [e.dataset.key, { top: e.scrollTop, left: e.scrollLeft, focused: e === document.activeElement }]));
  content.replaceChildren(...fresh.childNodes);
  for (const element of keyed()) {
    const was = before.get(element.dataset.key);
    element.scrollTo(was);
    if (was?.focused) element.focus({ preventScroll: true });
  }
}

/** action is a button that runs a statement, and says how that went. */
export function action(label: string, subject: string, statement: string, ...params: string[]): HTMLElement {
  const click = async () => {
    const outcome = document.getElementById("outcome");
    outcome?.replaceChildren();
    await sql(statement, params).then(
      () => outcome?.replaceChildren(h("p", { class: "note" }, `${label} ${subject}: requested.`)),
      (error: unknown) => outcome?.replaceChildren(problem(error)),
    );
  };
  return h("button", { type: "button", click, "aria-label": `${label} ${subject}`, "data-key": label + statement + params }, label);
}
