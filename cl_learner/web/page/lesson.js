// The last lesson, correction or answer: its progress, its Cancel, and what is kept of it now.
// The page holds only its id. The rest is asked for again after every change.

import { moveToLookalike, undoTake } from "./corrections.js";
import { byId, counted, element, explained, named, setText } from "./dom.js";
import { actionButton, ignoreDoubleTap } from "./prompts.js";
import { events, get, post, state } from "./server.js";

const RETRY_MS = 1500;

/** `phase` is "sending", "running" or "ended". It outlasts a reload. */
let last = JSON.parse(sessionStorage.getItem("lesson"));
let askedFor = "";
let shown = "";
let isAsking = false;
let isCancelling = false;

/** The ids that were cancelled, until the learner has confirmed it. They outlast the tab. */
const cancelled = () => JSON.parse(localStorage.getItem("cancelled")) ?? [];
const setCancelled = (ids) => localStorage.setItem("cancelled", JSON.stringify(ids));

export const isLessonOpen = () => Boolean(last?.kind === "teach" && last.phase !== "ended");

export function startLesson() {
  if (last?.phase === "sending") last.phase = "running";
  byId("cancel").onclick = cancel;
  events.addEventListener("update", catchUp);
  setInterval(catchUp, RETRY_MS);
}

/** `kind` is "teach", "correct" or "answer". It throws if the robot refuses at once. */
export async function send(kind, fields) {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const id = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  begin({ id, kind, label: fields.label, phase: "sending" });
  try {
    await post(kind, { lesson: id, ...fields });
  } catch (error) {
    // Without an answer it may still have arrived, and only the learner can tell.
    if (error.status && last?.id === id) {
      clearOutcome(true);
      throw error;
    }
  }
  if (last?.id === id) change({ phase: "running" });
}

export function clearOutcome(evenIfOpen = false) {
  if (last && last.phase !== "ended" && !evenIfOpen) return;
  last = null;
  sessionStorage.removeItem("lesson");
  show(null);
  events.dispatchEvent(new Event("update"));
}

export function showFailure(error) {
  clearOutcome();
  show(error.message, () => element("div.notice.bad", explained(error)));
}

function begin(lesson) {
  last = {};
  show(null);
  if (lesson.kind === "teach") ignoreDoubleTap(byId("lesson"));
  change(lesson);
}

function change(changes) {
  sessionStorage.setItem("lesson", JSON.stringify(Object.assign(last, changes)));
  events.dispatchEvent(new Event("update"));
}

function cancel() {
  setCancelled([...cancelled(), last.id]);
  change({ isCancelled: true });
}

function catchUp() {
  const running = state.lesson;
  if (running && (running.id !== last?.id || last.phase === "ended") && last?.phase !== "sending") {
    return begin({ id: running.id, kind: "teach", label: running.label, phase: "running" });
  }
  drawProgress();
  sendCancellations();
  askOutcome();
}

function drawProgress() {
  byId("lesson").hidden = !isLessonOpen();
  if (!isLessonOpen()) return;
  const { lesson, status } = state;
  byId("cancel").hidden = Boolean(last.isCancelled);
  if (lesson && status && !last.isCancelled) byId("progress").value = lesson.progress;
  else byId("progress").removeAttribute("value");
  setText(byId("lesson-text"), progressText());
}

function progressText() {
  const { lesson, status } = state;
  if (last.isCancelled) return status ? "Cancelling." : "Not cancelled yet. This page does that as soon as the robot answers.";
  if (!status) return `Some of ${last.label} may have been learned. This page tells you when the robot answers.`;
  if (!lesson) return `Learning ${last.label}.`;
  const advice = state.outline?.length === 0 && lesson.frames ? "Looking for it." : "Turn it slowly.";
  return `Learning ${last.label}. ${lesson.progress < 1 ? advice : "Finishing."}`;
}

async function sendCancellations() {
  const [id] = cancelled();
  if (!id || isCancelling || state.link !== "open") return;
  isCancelling = true;
  if (await post("cancel", { lesson: id }).catch(() => false)) setCancelled(cancelled().filter((each) => each !== id));
  isCancelling = false;
}

async function askOutcome() {
  const lesson = last;
  if (!lesson || lesson.phase === "sending" || isAsking || cancelled().includes(lesson.id)) return;
  if (lesson.kind !== "teach" && lesson.phase === "running") show("waiting", () => element("p.card", "Telling the robot."));
  if (!state.status) askedFor = "";
  const now = JSON.stringify([lesson.id, lesson.isCancelled, state.knowledge, state.lesson_changes]);
  if (!state.status || now === askedFor) return;
  // A web node that was started anew does not know that the lesson still runs.
  if (state.status.teaching && (lesson.phase === "ended" || state.status.teaching === lesson.label)) return;
  isAsking = true;
  try {
    const outcome = await get("outcome", { lesson: lesson.id, take_id: lesson.take_id ?? "" });
    askedFor = now;
    if (lesson === last && outcome.state !== "running") settle(outcome);
  } catch {
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
  isAsking = false;
}

function settle(outcome) {
  const isNews = last.phase !== "ended";
  show(JSON.stringify(outcome), () => (outcome.take ? keptCard(outcome) : goneCard(outcome)));
  change({ phase: "ended", ...(outcome.take && { take_id: outcome.take.id }) });
  if (!isNews) return;
  if (outcome.take && last.kind === "teach") events.dispatchEvent(new Event("taught"));
  byId("outcome").scrollIntoView({ block: "nearest" });
}

function keptCard({ take, notes, warnings }) {
  const what = take.label === "background" && last.kind !== "teach" ? "nothing it was taught" : named(take.label);
  const headline = last.kind === "teach" ? [`Learned ${counted(take.frames, "frame")} of `, what] : ["Learned that this is ", what];
  const tooLate = last.isCancelled && "It was too late to cancel. ";
  const undo = take.can_undo && actionButton("button", "Undo", () => undoTake(take));
  // That an answer is one view is no fault of the person's.
  const said = warnings.filter((each) => last.kind === "teach" || each.kind !== "one_view");
  return element(
    "div.card",
    element("div.row.wrap", element("p.grow", tooLate, headline, `. ${notes}`.trim()), undo),
    said.map((each) => warningNotice(each, take)),
  );
}

function goneCard({ failure, is_known }) {
  if (last.isCancelled) return element("p.card", "Cancelled. Nothing was learned.");
  if (last.take_id || (is_known && !failure)) return element("p.card", "Undone. The robot no longer has that lesson.");
  if (!is_known && last.kind !== "teach") return element("p.notice", "No answer came. Classes shows whether the robot has kept it.");
  const reason = failure?.message.replace(/^Nothing was learned: (.)/, (_, first) => first.toUpperCase()) ?? "";
  return element("div.notice.bad", explained({ ...failure, message: `Nothing was learned. ${reason}`.trim() }));
}

export function warningNotice({ other, message }, take) {
  const move = () => moveToLookalike(take, other);
  const button = other && take.can_move && element("div.row", actionButton("button", ["Move it to ", named(other)], move));
  return element("div.notice.stack", element("p", message), button);
}

/** What has not changed is left alone, so that no button goes from under a finger. */
function show(key, make) {
  if (key === shown) return;
  shown = key;
  byId("outcome").replaceChildren(...(key ? [make()] : []));
}
