// The form that says what a found box really is. The picture stands still meanwhile.

import { byId, named } from "./dom.js";
import { clearOutcome, send, showFailure } from "./lesson.js";
import { showOnMap } from "./map.js";
import { meantName, suggestions } from "./names.js";
import { acting } from "./prompts.js";
import { events } from "./server.js";
import { freeze, markPicked, picked } from "./view.js";

let shown = null;

export function startCorrecting() {
  events.addEventListener("update", draw);
  events.addEventListener("knowledge", () => picked && suggestNames());
  byId("right-name").oninput = suggestNames;
  byId("correct-form").onsubmit = acting(async () => {
    const label = await meantName(byId("right-name").value);
    if (label) await correct(label);
  });
  byId("no-object").onclick = () => correct("");
  byId("teach-more").onclick = () => {
    byId("name").value = picked.label;
    markPicked();
  };
  byId("where").onclick = () => {
    showOnMap(picked.label);
    freeze(false);
  };
  byId("keep-name").onclick = () => freeze(false);
}

function draw() {
  byId("correct-form").hidden = !picked;
  if (!picked || picked === shown) return;
  shown = picked;
  clearOutcome();
  byId("called").replaceChildren("It calls this ", named(picked.label), ". What is it?");
  byId("right-name").value = "";
  suggestNames();
}

function suggestNames() {
  byId("other-names").replaceChildren(...suggestions(byId("right-name").value, correct, { except: picked.label }));
}

async function correct(label) {
  // A second tap comes after the first has let the picture go.
  if (!picked) return;
  const { id } = picked;
  freeze(false);
  await send("correct", { id, label }).catch(showFailure);
}
