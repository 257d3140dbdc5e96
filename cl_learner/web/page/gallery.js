// The classes, with their health. It asks for nothing while it is out of sight.

import { ClassCard } from "./class_card.js";
import { byId, setBadge } from "./dom.js";
import { events, get, state } from "./server.js";

// Checking health is work for the learner, so it waits until teaching has paused.
const QUIET_MS = 1000;

const cards = new Map();
let areCardsOld = true;
let isHealthOld = true;
let isBusy = false;
let changedAt = 0;

export function startGallery() {
  events.addEventListener("knowledge", () => {
    areCardsOld = isHealthOld = true;
    changedAt = performance.now();
    listClasses();
  });
  // Doubts grow with use, and not only with teaching.
  events.addEventListener("tab", () => (isHealthOld = true));
  events.addEventListener("update", catchUp);
}

function listClasses() {
  const labels = new Set(state.status?.classes.map((each) => each.label));
  for (const [label, card] of cards) {
    if (!labels.has(label)) {
      card.element.remove();
      cards.delete(label);
    }
  }
  const added = [...labels].filter((label) => !cards.has(label));
  for (const label of added) cards.set(label, new ClassCard(label));
  if (added.length) {
    const sorted = [...cards.keys()].sort((one, other) => one.localeCompare(other));
    byId("gallery").replaceChildren(...sorted.map((label) => cards.get(label).element));
  }
  byId("no-classes").hidden = Boolean(cards.size);
  byId("doubts").hidden = true;
}

async function catchUp() {
  const { status } = state;
  if (isBusy || !status || status.teaching || document.body.dataset.tab !== "classes") return;
  isBusy = true;
  try {
    if (areCardsOld) await refreshCards(status.classes);
    else if (isHealthOld && performance.now() - changedAt > QUIET_MS) await refreshHealth();
  } finally {
    isBusy = false;
  }
}

async function refreshCards(classes) {
  areCardsOld = false;
  for (const { label, frames } of classes) await cards.get(label)?.refresh(frames);
}

async function refreshHealth() {
  isHealthOld = false;
  try {
    for (const health of await get("health")) cards.get(health.label)?.showHealth(health);
    setBadge(byId("doubts"), [...cards.values()].reduce((sum, card) => sum + card.doubts, 0));
  } catch {
    isHealthOld = true;
    changedAt = performance.now();
  }
}
