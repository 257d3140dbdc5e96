// Undoing, moving, renaming and forgetting. Each resolves to the learner's answer, or to nothing.

import { counted } from "./dom.js";
import { askName, confirmed } from "./prompts.js";
import { classNames, events, post } from "./server.js";

const otherClasses = (label) => classNames().filter((name) => name !== label);

export async function undoTake({ id, label, frames }) {
  const text = `Its ${counted(frames, "frame")} of ${label} are erased, with their pictures. This cannot be taken back.`;
  if (await confirmed("Undo this take?", text, "Undo it")) return undo(id, label);
}

export async function undoTracked(label) {
  const text = `The pictures of ${label} that it kept by itself are erased. What people taught stays.`;
  if (await confirmed("Undo what it learned by itself?", text, "Undo it")) return undo("tracked", label);
}

/** The status does not show that one of the robot's own takes has gone. */
async function undo(take_id, label) {
  const result = await post("undo_take", { take_id, label });
  events.dispatchEvent(new Event("knowledge"));
  return result;
}

export async function moveTake({ id, label }, suggested = "") {
  const title = "What does this take show?";
  const name = suggested || (await askName({ title, yes: "Move it", choices: otherClasses(label) }));
  if (name) return post("move_take", { take_id: id, label, new_label: name });
}

export async function renameClass(label) {
  const name = await askName({ title: `Rename ${label}`, yes: "Rename", value: label });
  if (name) return giveName(label, name);
}

export async function joinClass(label) {
  const title = `Join ${label} with which class?`;
  const name = await askName({ title, yes: "Join", choices: otherClasses(label) });
  if (name && !classNames().includes(name)) throw new Error(`there is no class named ${name}`);
  if (name) return giveName(label, name);
}

export async function forgetClass(label) {
  const text = "All of its takes and pictures are erased. This cannot be taken back.";
  if (await confirmed(`Forget ${label}?`, text, "Forget it")) return post("forget", { label });
}

async function giveName(label, name) {
  if (name === label) return null;
  if (classNames().includes(name)) {
    const text = `Both will be called ${name}. No single step takes this back.`;
    if (!(await confirmed(`Join ${label} with ${name}?`, text, "Join them"))) return null;
  }
  return post("rename", { old_label: label, new_label: name });
}
