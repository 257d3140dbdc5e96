// Asks the person, and tells them how it went.

import { byId, chip, element, sentence } from "./dom.js";

const TOAST_MS = 4000;
const MS_A_LETTER = 40;
let toastTimer = null;

export function toast(text, isBad = false) {
  const shown = byId("toast");
  shown.textContent = text;
  shown.className = isBad ? "bad" : "";
  shown.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (shown.hidden = true), TOAST_MS + MS_A_LETTER * text.length);
}

/** A click handler that ignores a second tap while it works, and shows its message or its error. */
export function acting(work) {
  return async ({ currentTarget: control }) => {
    control.disabled = true;
    try {
      const result = await work();
      if (result?.message) toast(result.message);
    } catch (error) {
      toast(sentence(error.message), true);
    } finally {
      control.disabled = false;
    }
  };
}

export function actionButton(selector, text, work) {
  return element(selector, { type: "button", onclick: acting(work) }, text);
}

/** For what cannot be taken back. */
export function confirmed(title, text, yes) {
  return showDialog({ title, text, yes, isDangerous: true });
}

/** Resolves to the name as the learner will store it, or to null. */
export async function askName({ title, text = "", yes, value = "", choices = [] }) {
  byId("dialog-name").value = value;
  const agreed = await showDialog({ title, text, yes, choices });
  return (agreed && byId("dialog-name").value.normalize().trim()) || null;
}

function showDialog({ title, text, yes, choices = null, isDangerous = false }) {
  const dialog = byId("dialog");
  const name = byId("dialog-name");
  byId("dialog-title").textContent = title;
  byId("dialog-text").textContent = text;
  byId("dialog-text").hidden = !text;
  byId("dialog-yes").textContent = yes;
  byId("dialog-yes").className = isDangerous ? "primary danger" : "primary";
  name.hidden = !choices;
  name.required = Boolean(choices);
  const chips = (choices ?? []).map((label) => chip(label, () => (name.value = label)));
  byId("dialog-choices").replaceChildren(...chips);
  byId("dialog-no").onclick = () => dialog.close();
  dialog.returnValue = "";
  dialog.showModal();
  if (choices) name.select();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
