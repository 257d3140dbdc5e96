// Suggests names of classes, and catches a typed one that only seems to be new.

import { chip } from "./dom.js";
import { askText, showDialog } from "./prompts.js";
import { classNames } from "./server.js";

const MOST_SUGGESTIONS = 12;
const UNSEEN = /[\p{Default_Ignorable_Code_Point}\p{Cf}\u2800]/gu;

const seen = (name) => name.replace(UNSEEN, "").replace(/\s+/g, " ").trim().normalize();
const folded = (name) => seen(name).normalize("NFKC").toLowerCase();

export const byName = (one, other) => one.localeCompare(other, undefined, { numeric: true });

export const fits = (name, typed) => folded(name).includes(folded(typed));

/** Those that begin with what was typed come first. */
export function suggestions(typed, onPick, { except = "", most = MOST_SUGGESTIONS } = {}) {
  const begins = (name) => folded(name).startsWith(folded(typed));
  const names = classNames().filter((name) => name !== except && fits(name, typed));
  names.sort((one, other) => begins(other) - begins(one) || byName(one, other));
  return names.slice(0, most).map((name) => chip(name, () => onPick(name)));
}

/** Resolves to the name that was meant, or to null. `except` is a class that is being renamed. */
export async function meantName(typed, except = "") {
  const name = typed.normalize().trim();
  const names = classNames().filter((each) => each !== except);
  if (!seen(name)) throw new Error("Type a name.");
  if (names.includes(typed) || names.includes(name)) return names.includes(typed) ? typed : name;
  const same = names.find((each) => seen(each) === seen(name));
  const like = names.find((each) => folded(each) === folded(name));
  if (same || !like) return same ?? name;
  const text = `It knows ${like} already. ${name} would be a second class.`;
  const said = await showDialog({ title: `Do you mean ${like}?`, text, yes: `Use ${like}`, other: "Make a second class" });
  return { yes: like, other: name }[said] ?? null;
}

/** Resolves to a class's name, which may be a new one, or to null. */
export async function askClass({ title, yes, value = "", except = "", suggests = true }) {
  const choices = (typed, pick) => (suggests ? suggestions(typed, pick, { except, most: Infinity }) : []);
  const typed = await askText({ title, yes, value, choices });
  return typed && meantName(typed, suggests ? "" : except);
}
