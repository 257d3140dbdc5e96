// Makes elements. A string always becomes text, so a class's name can never be taken for markup.

export const byId = (id) => document.getElementById(id);

/** element("p.help", "Some text") or element("button.primary", {onclick}, "Teach"). */
export function element(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const part of parts.flat(2).filter(Boolean)) {
    if (typeof part === "string" || part instanceof Node) made.append(part);
    else Object.assign(made, part);
  }
  return made;
}

/** A name that does not turn the sentence around it, even if it is written from the right. */
export const named = (label) => element("bdi", label);

export const chip = (label, onclick) => element("button", { type: "button", onclick }, named(label));

/** Leaves equal text alone, so that a screen reader does not repeat it. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export function setBadge(badge, count) {
  badge.hidden = !count;
  setText(badge, String(count));
}

/** An outline's polygons, as an SVG path. */
export const pathOf = (outline) => outline.map((ring) => `M${ring.join(" ")}Z`).join("");

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;

export const percent = (share) => `${Math.round(100 * share)}%`;

export function dateOf(seconds) {
  const style = { dateStyle: "medium", timeStyle: "short" };
  return seconds ? new Date(1000 * seconds).toLocaleString([], style) : "Some time ago";
}

/** Plain words, with the learner's own folded away below them. */
export function explained({ message, details }) {
  return [element("p", message), details && element("details", element("summary", "Details"), element("p", details))];
}

/** Changes the children only if they differ, as moving one takes its focus. */
export function setChildren(target, children) {
  const isSame = children.length === target.children.length && children.every((each, n) => each === target.children[n]);
  if (!isSame) target.replaceChildren(...children);
}
