// The form that starts a lesson, and the lesson's progress.

import { byId, chip, counted, setText } from "./dom.js";
import { showFailure, showOutcome } from "./outcome.js";
import { acting } from "./prompts.js";
import { classNames, events, post, state } from "./server.js";
import { choose, chosenBox, isOutlining, picked } from "./view.js";

const MOST_SUGGESTIONS = 12;
let isStarting = false;

export function startTeaching() {
  events.addEventListener("update", draw);
  events.addEventListener("knowledge", suggestNames);
  byId("name").oninput = suggestNames;
  byId("lesson-form").onsubmit = teach;
  byId("clear-box").onclick = acting(clearChoice);
  byId("cancel").onclick = acting(() => post("cancel"));
}

async function clearChoice() {
  choose(null);
  if (state.is_marked) await post("clear_mark");
}

async function teach(event) {
  event.preventDefault();
  const outcome = byId("outcome");
  // It closes a phone's keyboard, which would hide the picture.
  byId("name").blur();
  outcome.replaceChildren();
  isStarting = true;
  draw();
  try {
    const result = await post("teach", { label: byId("name").value, box: chosenBox() });
    showOutcome(outcome, result);
    if (result.take_id) {
      // The next lesson is often of something else, and must not get this name by accident.
      byId("name").value = "";
      suggestNames();
      choose(null);
    }
  } catch (error) {
    showFailure(outcome, error);
  }
  isStarting = false;
  state.lesson = null;
  draw();
  outcome.scrollIntoView({ block: "nearest", behavior: "smooth" });
}

function draw() {
  const { status, lesson } = state;
  const canTeach = status?.active && status.learning && state.has_picture && !status.teaching;
  byId("start").disabled = isStarting || isOutlining || !canTeach;
  byId("lesson-form").hidden = Boolean(lesson || picked);
  byId("lesson").hidden = !lesson;
  byId("clear-box").hidden = !chosenBox() && !state.is_marked;
  setText(byId("hint"), hint());
  if (!lesson) return;
  byId("progress").value = lesson.progress;
  const advice = state.outline?.length === 0 && lesson.frames ? "Looking for it." : "Turn it slowly.";
  const step = lesson.progress < 1 ? advice : "Finishing.";
  setText(byId("lesson-text"), `Learning ${lesson.label}: ${counted(lesson.frames, "frame")}. ${step}`);
}

function hint() {
  if (state.status?.teaching && !isStarting) return `It is being taught ${state.status.teaching} from elsewhere.`;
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
  const typed = name.value.trim().toLowerCase();
  const fitting = classNames().filter((label) => label.toLowerCase().includes(typed));
  const chips = fitting.slice(0, MOST_SUGGESTIONS).map((label) => chip(label, () => (name.value = label)));
  byId("known-names").replaceChildren(...chips);
}
