// Asks the person, and tells them how it went.

import { byId, element, explained } from "./dom.js";

const TOAST_MS = 4000;
const MS_A_LETTER = 40;
const MS_TO_DECIDE = 8000;
const DOUBLE_TAP_MS = 600;
let toastTimer = null;

/** `back` is the words and the work that take it back. */
export function toast({ message, details = "", back = null }, isBad = false) {
  const shown = byId("toast");
  const hide = () => (shown.hidden = true);
  const offer = back && actionButton("button", back.text, () => hide() && back.work());
  shown.replaceChildren(element("div.grow", explained({ message, details })), offer || "");
  shown.className = `row wrap ${isBad ? "bad" : ""}`;
  shown.hidden = false;
  shown.onclick = ({ target }) => (target.closest("details") ? clearTimeout(toastTimer) : target.closest("button") || hide());
  clearTimeout(toastTimer);
  toastTimer = setTimeout(hide, TOAST_MS + MS_A_LETTER * message.length + (back || details ? MS_TO_DECIDE : 0));
}

export const isBusy = (control) => control.hasAttribute("aria-busy");

/** A handler that ignores a second tap while it works, and shows its message or its error. */
export function acting(work) {
  return async (event) => {
    const control = event.currentTarget;
    if (event.type === "submit" || isBusy(control)) event.preventDefault();
    if (isBusy(control)) return;
    // A disabled control would lose the focus, which a dialog gives back to it.
    control.setAttribute("aria-busy", "true");
    try {
      const result = await work();
      if (result?.message) toast(result);
    } catch (error) {
      toast(error, true);
    } finally {
      control.removeAttribute("aria-busy");
    }
  };
}

export function actionButton(selector, text, work) {
  return element(selector, { type: "button", onclick: acting(work) }, text);
}

/** For what has just appeared where a finger was: the second half of a double tap is not for it. */
export function ignoreDoubleTap(target) {
  target.addEventListener("click", ignoreIfSettling, true);
  target.classList.add("settling");
  clearTimeout(target.settled);
  target.settled = setTimeout(() => target.classList.remove("settling"), DOUBLE_TAP_MS);
}

/** A key's click has no `detail`. */
function ignoreIfSettling(event) {
  if (!event.detail || !event.currentTarget.classList.contains("settling")) return;
  event.stopPropagation();
  event.preventDefault();
}

/** For what cannot be taken back. */
export async function confirmed(title, text, yes) {
  return (await showDialog({ title, text, yes, isDangerous: true })) === "yes";
}

/** Resolves to what was typed, or to null. `choices` gives buttons for what is typed so far. */
export async function askText({ title, yes, value = "", choices = () => [] }) {
  const name = byId("dialog-name");
  const pick = (text) => (name.value = text);
  name.value = value;
  name.oninput = () => byId("dialog-choices").replaceChildren(...choices(name.value, pick));
  name.oninput();
  return ((await showDialog({ title, yes, hasName: true })) === "yes" && name.value) || null;
}

/** Resolves to "yes", "other" or "". */
export function showDialog({ title, text = "", yes, other = "", hasName = false, isDangerous = false }) {
  const dialog = byId("dialog");
  const name = byId("dialog-name");
  for (const [part, words] of Object.entries({ title, text, yes, other })) {
    Object.assign(byId(`dialog-${part}`), { textContent: words, hidden: !words });
  }
  // Enter presses a form's first submit button, even a hidden one.
  byId("dialog-other").type = other ? "submit" : "button";
  byId("dialog-yes").className = isDangerous ? "primary danger" : "primary";
  name.hidden = byId("dialog-choices").hidden = !hasName;
  name.required = hasName;
  byId("dialog-no").onclick = () => dialog.close();
  dialog.returnValue = "";
  dialog.showModal();
  if (hasName) name.select();
  else ignoreDoubleTap(byId("dialog-yes"));
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}
