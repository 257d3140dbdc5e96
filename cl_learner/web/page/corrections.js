// Undoing, moving, renaming and forgetting. Each asks first, or offers the way back.

import { counted } from "./dom.js";
import { askClass } from "./names.js";
import { confirmed } from "./prompts.js";
import { classNames, post, state } from "./server.js";

export async function undoTake({ id, label, frames }) {
  const text = `This erases ${counted(frames, "frame")} of ${label}, with the pictures. It cannot be taken back.`;
  if (!(await confirmed("Undo this take?", text, "Undo it"))) return null;
  await post("undo_take", { take_id: id, label });
  return { message: "Undone." };
}

export async function undoTracked(label) {
  const text = `The pictures of ${label} that it kept by itself are erased. What people taught stays.`;
  if (!(await confirmed("Undo what it learned by itself?", text, "Undo it"))) return null;
  await post("undo_take", { take_id: "tracked", label });
  return { message: "Undone." };
}

export async function moveTake({ id, label }, suggested = "") {
  const name = suggested || (await askClass({ title: "What does this take show?", yes: "Move it", except: label }));
  if (!name || name === label) return null;
  const { take_id } = await post("move_take", { take_id: id, label, new_label: name });
  const back = { text: "Move it back", work: () => moveTake({ id: take_id, label: name }, label) };
  return { message: `Moved it from ${label} to ${name}.`, back };
}

/** A real look-alike gets that warning too, and one tap must not empty its class unasked. */
export async function moveToLookalike(take, other) {
  const isAll = state.status.classes.some((each) => each.label === take.label && each.frames <= take.frames);
  const text = `This take is all that it knows of ${take.label}, so that name will be gone.`;
  if (isAll && !(await confirmed(`Is ${take.label} really ${other}?`, text, "Move it"))) return null;
  return moveTake(take, other);
}

export async function renameClass(label) {
  const name = await askClass({ title: `Rename ${label}`, yes: "Rename", value: label, except: label, suggests: false });
  return name && giveName(label, name);
}

export async function joinClass(label) {
  const name = await askClass({ title: `Join ${label} with which class?`, yes: "Join", except: label });
  if (name && !classNames().includes(name)) throw new Error(`There is no class named ${name}.`);
  return name && giveName(label, name);
}

export async function forgetClass(label) {
  const text = "All of its takes and pictures are erased. This cannot be taken back.";
  if (!(await confirmed(`Forget ${label}?`, text, "Forget it"))) return null;
  await post("forget", { label });
  return { message: `Forgot ${label}.` };
}

async function giveName(label, name) {
  if (name === label) return null;
  const isJoin = classNames().includes(name);
  const text = `Both will be called ${name}. This cannot be taken back.`;
  if (isJoin && !(await confirmed(`Join ${label} with ${name}?`, text, "Join them"))) return null;
  await post("rename", { old_label: label, new_label: name });
  if (isJoin) return { message: `Joined ${label} with ${name}.` };
  return { message: `Renamed ${label} to ${name}.`, back: { text: "Rename it back", work: () => giveName(name, label) } };
}
