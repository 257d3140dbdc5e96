// The live picture, its boxes, and what a person taps or drags a box around.

import { byId, element, pathOf, percent, setText } from "./dom.js";
import { clearOutcome, isLessonOpen, showFailure } from "./lesson.js";
import { place } from "./place.js";
import { toast } from "./prompts.js";
import { classNames, events, post, state } from "./server.js";

const SMALLEST_DRAG = 0.03;
const TAP_SLACK = 0.015;
const MIDDLE = [0.3, 0.25, 0.4, 0.5];

/** x, y, width and height, in shares of the picture, so that it outlives a change of size. */
let chosen = null;
let shown = null;
/** The view that stays on the screen, so that a moving box can be hit. */
let frozen = null;

/** The found object that was tapped, to be corrected. */
export let picked = null;

/** While the learner works out what a tap or a box means. */
export let isOutlining = false;

/** In the view's pixels, or null for the marked object or the middle. */
export const chosenBox = () => (chosen && state.view ? inPixels(chosen) : null);

const inPixels = (shares) => shares.map((share, n) => Math.round(share * (n % 2 ? state.view.height : state.view.width)));

export function choose(box) {
  chosen = box;
  shown = null;
  events.dispatchEvent(new Event("update"));
}

export function freeze(stands, object = null) {
  frozen = stands ? (frozen ?? shown) : null;
  picked = object;
  choose(null);
}

/** Outline the picked object in the live picture, as a tap elsewhere would. */
export function markPicked() {
  const live = state.view.objects.find((each) => each.id === picked.id);
  freeze(false);
  if (live) mark(live.box);
  else toast({ message: "It is out of sight now." }, true);
}

export function startView() {
  byId("freeze").onclick = () => freeze(!frozen);
  events.addEventListener("update", draw);
  byId("stage").onpointerdown = drag;
}

function draw() {
  const lesson = isLessonOpen();
  if (lesson || place.isAnswering || !state.status) frozen = picked = null;
  const view = frozen ?? state.view;
  const isLive = Boolean(state.status && (frozen || state.has_picture) && view);
  byId("freeze").hidden = !isLive || lesson || place.isAnswering || !state.outline;
  setText(byId("freeze"), frozen ? "Go live" : "Freeze");
  byId("no-picture").hidden = isLive;
  byId("chosen").hidden = !chosen || lesson;
  if (chosen) position(byId("chosen"), chosen);
  setText(byId("verdict"), isLive && !place.isAnswering ? verdictOf(view) : "");
  if (!isLive) byId("marks").replaceChildren();
  byId("outline").firstChild.setAttribute("d", isLive && !frozen ? pathOf(state.outline ?? []) : "");
  if (!isLive || view === shown) return;
  byId("outline").setAttribute("viewBox", `-0.5 -0.5 ${view.width} ${view.height}`);
  shown = view;
  Object.assign(byId("picture"), { src: view.picture, hidden: false });
  byId("stage").style.setProperty("--ratio", view.width / view.height);
  byId("marks").replaceChildren(...marksOf(view));
}

function marksOf(view) {
  const inShares = (box) => box.map((pixels, n) => pixels / (n % 2 ? view.height : view.width));
  const marks = view.objects.map(({ id, label, box, distance }) => {
    const caption = element("span", { dir: "auto" }, label || "unknown", distance && ` · ${distance.toFixed(1)} m`);
    const drawn = position(element(label ? "div.box.found" : "div.box.unknown", caption), inShares(box ?? [0, 0, 0, 0]));
    if (label) drawn.style.setProperty("--colour", colourOf(label));
    drawn.classList.toggle("picked", id === picked?.id);
    return drawn;
  });
  if (view.taught) marks.push(position(element("div.box.taught"), inShares(view.taught)));
  else if (!chosen && !frozen && !place.isAnswering && !state.is_marked && !isLessonOpen()) marks.unshift(position(element("div.box.middle"), view.region ? inShares(view.region) : MIDDLE));
  return marks;
}

function verdictOf({ has_objects, objects, prediction }) {
  if (!state.status.classes.length) return "Nothing is taught yet";
  if (has_objects) {
    const names = new Set(objects.map((each) => each.label).filter(Boolean));
    return names.size ? `It sees: ${[...names].sort().join(", ")}` : "It sees nothing that it knows";
  }
  if (prediction.known) return `It sees: ${prediction.label} (${percent(prediction.confidence)})`;
  return "It does not know this";
}

function position(box, [x, y, width, height]) {
  const [left, top, across, down] = [x, y, width, height].map((share) => `${100 * share}%`);
  Object.assign(box.style, { left, top, width: across, height: down });
  box.classList.toggle("near-top", y < 0.08);
  box.classList.toggle("near-right", x > 0.6);
  return box;
}

/** Any hue but blue, which marks what is being taught. Golden steps keep the hues apart. */
function colourOf(label) {
  return `hsl(${270 + 260 * ((0.8 + 0.618 * classNames().indexOf(label)) % 1)} 90% 72%)`;
}

function drag(start) {
  if (isLessonOpen() || place.isAnswering || isOutlining || !start.isPrimary || start.button) return;
  const stage = byId("stage");
  const from = pointOf(start);
  // The box that was under the finger as it came down, wherever it has moved since.
  const seen = shown;
  const hit = seen && !state.is_marked && objectAt(seen, from);
  if (frozen) {
    freeze(Boolean(hit), hit || null);
    if (!hit) toast({ message: "To teach something that it missed, tap it in the live picture." });
    return;
  }
  let isDrag = false;
  stage.setPointerCapture(start.pointerId);
  stage.onpointermove = (now) => {
    const to = pointOf(now);
    const size = [Math.abs(to.x - from.x), Math.abs(to.y - from.y)];
    if (now.isPrimary && Math.min(...size) >= SMALLEST_DRAG) {
      isDrag = true;
      choose([Math.min(from.x, to.x), Math.min(from.y, to.y), ...size]);
    }
  };
  stage.onpointerup = () => {
    if (hit && !isDrag) {
      frozen = seen;
      freeze(true, hit);
    } else if (state.outline && state.has_picture) mark(isDrag ? chosenBox() : tapAt(from));
  };
  stage.onlostpointercapture = () => (stage.onpointermove = stage.onpointerup = null);
}

/** The smallest tracked one, as it may lie inside a larger one's box. */
function objectAt({ objects, width, height }, { x, y }) {
  const covers = (at, start, length) => Math.abs(at - start - length / 2) < length / 2 + TAP_SLACK * width;
  const hits = objects.filter(({ id, box }) => id && covers(x * width, box[0], box[2]) && covers(y * height, box[1], box[3]));
  return hits.sort((one, other) => one.box[2] * one.box[3] - other.box[2] * other.box[3])[0];
}

function tapAt({ x, y }) {
  const [across, down] = inPixels([x, y]);
  return [Math.min(across, state.view.width - 1), Math.min(down, state.view.height - 1), 1, 1];
}

async function mark(box) {
  isOutlining = true;
  clearOutcome();
  choose(chosen);
  await post("mark", { box }).catch(showFailure);
  isOutlining = false;
  choose(null);
}

function pointOf({ clientX, clientY }) {
  const { left, top, width, height } = byId("stage").getBoundingClientRect();
  const clamp = (share) => Math.min(Math.max(share, 0), 1);
  return { x: clamp((clientX - left) / width), y: clamp((clientY - top) / height) };
}
