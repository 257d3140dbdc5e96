// The form that says what a found box really is. The picture stands still meanwhile.

import { byId, chip, named } from "./dom.js";
import { showFailure, showOutcome } from "./outcome.js";
import { classNames, events, post } from "./server.js";
import { freeze, markPicked, picked } from "./view.js";

const MOST_SUGGESTIONS = 12;
let shown = null;

export function startCorrecting() {
  events.addEventListener("update", draw);
  byId("right-name").oninput = suggestNames;
  byId("correct-form").onsubmit = (event) => {
    event.preventDefault();
    correct(byId("right-name").value);
  };
  byId("no-object").onclick = () => correct("");
  byId("teach-more").onclick = markPicked;
  byId("keep-name").onclick = () => freeze(false);
}

function draw() {
  byId("correct-form").hidden = !picked;
  if (!picked || picked === shown) return;
  shown = picked;
  byId("outcome").replaceChildren();
  byId("called").replaceChildren("It calls this ", named(picked.label), ". What is it?");
  byId("right-name").value = "";
  suggestNames();
}

function suggestNames() {
  const typed = byId("right-name").value.trim().toLowerCase();
  const fitting = classNames().filter((label) => label !== picked.label && label.toLowerCase().includes(typed));
  const chips = fitting.slice(0, MOST_SUGGESTIONS).map((label) => chip(label, () => correct(label)));
  byId("other-names").replaceChildren(...chips);
}

async function correct(label) {
  // A second tap comes after the first has let the picture go.
  if (!picked) return;
  const { id } = picked;
  freeze(false);
  try {
    showOutcome(byId("outcome"), await post("correct", { id, label }));
  } catch (error) {
    showFailure(byId("outcome"), error);
  }
}
