// The classes, the weakest first. It asks for nothing while it is out of sight.

import { ClassCard } from "./class_card.js";
import { byId, setBadge, setChildren } from "./dom.js";
import { byName, fits } from "./names.js";
import { place } from "./place.js";
import { events, get, state } from "./server.js";

// Checking health is work for the learner, so it waits until teaching has paused.
const QUIET_MS = 1000;
const HANDS_OFF_MS = 1500;
// The figures come much sooner than the warnings about takes.
const CHECKS = ["ranking", "health"];

let cards = [];
let ranking = [];
let checksDue = [];
let isChecking = false;
let isOrderOld = false;
let changedAt = -Infinity;
let touchedAt = -Infinity;

export function startGallery() {
  events.addEventListener("knowledge", listClasses);
  // Doubts grow with use, and not only with teaching.
  events.addEventListener("tab", () => (checksDue = [...CHECKS]));
  events.addEventListener("update", catchUp);
  byId("gallery").onpointerdown = () => (touchedAt = performance.now());
  byId("class-search").oninput = show;
  byId("class-order").onchange = sort;
}

function listClasses() {
  const { classes } = state.status;
  const known = new Set(cards.map((card) => card.label));
  const added = classes.map((each) => each.label).filter((label) => !known.has(label));
  const gone = cards.filter((card) => !classes.some((each) => each.label === card.label));
  // A renamed class stays where it was, and open.
  if (added.length === 1 && gone.length === 1) gone.pop().label = added.pop();
  for (const card of gone) card.discard();
  cards = [...cards.filter((card) => !gone.includes(card)), ...added.sort(byName).map((label) => new ClassCard(label))];
  for (const card of cards) card.outdate(classes.find((each) => each.label === card.label).frames);
  checksDue = [...CHECKS];
  changedAt = known.size ? performance.now() : -Infinity;
  byId("no-classes").hidden = Boolean(cards.length);
  byId("class-tools").hidden = cards.length < 2;
  byId("doubts").hidden = true;
  show();
}

function show() {
  const typed = cards.length < 2 ? "" : byId("class-search").value;
  const fitting = cards.filter((card) => fits(card.label, typed));
  setChildren(byId("gallery"), fitting.map((card) => card.element));
  byId("no-match").hidden = Boolean(fitting.length || !cards.length);
}

function sort() {
  const rank = (card) => (byId("class-order").value === "weakest" ? ranking.indexOf(card.label) : 0);
  cards.sort((one, other) => rank(one) - rank(other) || byName(one.label, other.label));
  isOrderOld = false;
  show();
}

function catchUp() {
  if (!state.status || state.status.teaching || place.tab !== "classes") return;
  for (const card of cards) card.catchUp();
  const now = performance.now();
  if (isOrderOld && now - touchedAt > HANDS_OFF_MS && !cards.some((card) => card.element.open)) sort();
  if (!isChecking && checksDue.length && now - changedAt > QUIET_MS) check(checksDue[0]);
}

async function check(kind) {
  const [due, knowledge] = [checksDue, state.knowledge];
  isChecking = true;
  const classes = await get(kind).catch(() => null);
  isChecking = false;
  if (!classes) changedAt = performance.now();
  if (!classes || knowledge !== state.knowledge) return;
  due.shift();
  for (const health of classes) cards.find((card) => card.label === health.label)?.showHealth(health, kind === "health");
  setBadge(byId("doubts"), cards.reduce((sum, card) => sum + card.doubts, 0));
  if (kind !== "ranking") return;
  ranking = classes.map((each) => each.label);
  isOrderOld = true;
  catchUp();
}
