// The form that starts a lesson.

import { byId, setText } from "./dom.js";
import { isLessonOpen, send, showFailure } from "./lesson.js";
import { meantName, suggestions } from "./names.js";
import { place } from "./place.js";
import { acting } from "./prompts.js";
import { events, post, state } from "./server.js";
import { choose, chosenBox, isOutlining, picked } from "./view.js";

export function startTeaching() {
  events.addEventListener("update", draw);
  events.addEventListener("knowledge", suggestNames);
  events.addEventListener("taught", () => {
    // The next lesson is often of something else, and must not get this name by accident.
    byId("name").value = "";
    suggestNames();
    choose(null);
  });
  byId("name").oninput = suggestNames;
  byId("lesson-form").onsubmit = acting(() => teach().catch(showFailure));
  byId("clear-box").onclick = acting(clearChoice);
}

async function clearChoice() {
  choose(null);
  if (state.is_marked) await post("clear_mark");
}

async function teach() {
  // It closes a phone's keyboard, which would hide the picture.
  byId("name").blur();
  const label = await meantName(byId("name").value);
  if (label) await send("teach", { label, box: chosenBox() });
}

function draw() {
  const { status } = state;
  const canTeach = status?.active && status.learning && state.has_picture && !status.teaching;
  byId("start").disabled = isOutlining || !canTeach;
  byId("lesson-form").hidden = Boolean(isLessonOpen() || picked || place.isAnswering);
  byId("clear-box").hidden = !chosenBox() && !state.is_marked;
  setText(byId("hint"), hint());
}

function hint() {
  if (state.status?.teaching) return `It is being taught ${state.status.teaching} from elsewhere.`;
  if (isOutlining) return "Outlining it.";
  if (chosenBox()) return "It will learn what is in the box.";
  if (!state.outline) return "Hold it in the middle, or drag a box around it.";
  if (!state.is_marked && state.view?.objects.length) return "Tap something to teach it, or tap a wrong box to correct it.";
  if (!state.is_marked) return "Tap it, drag a box around it, or hold it in the middle.";
  if (!state.outline.length) return "It is out of sight. Show it, or tap it again.";
  return "It will learn what is outlined. Tap a part to add it or to take it away.";
}

function suggestNames() {
  const name = byId("name");
  byId("known-names").replaceChildren(...suggestions(name.value, (label) => (name.value = label)));
}
