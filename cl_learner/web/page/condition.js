// How the robot is doing, in plain words.

import { byId, counted, element, setText } from "./dom.js";
import { acting, actionButton, isBusy } from "./prompts.js";
import { events, get, post, state } from "./server.js";

// Subscribing takes a moment, and a problem should not flash up meanwhile.
const CAMERA_PATIENCE_MS = 3000;
const RETURNS = "This page goes on by itself when it is back.";

let pictureDueAt = null;
let shownRates = "";

export function startCondition() {
  const learning = byId("learning");
  events.addEventListener("update", draw);
  learning.onclick = acting(() => post("set_learning", { data: learning.checked }));
  byId("phone").append(actionButton("button", "Show the QR code", showPhoneLinks));
}

function draw() {
  const { grade, word, title, help, details } = conditionNow();
  byId("state").className = `pill ${grade}`;
  setText(byId("state"), word);
  // Above a live picture, a warning that comes and goes would move it under a dragging finger.
  const [notice, isBelow] = [byId("problem"), state.status && state.has_picture];
  if (isBelow && notice.parentElement !== byId("teach")) byId("teach").append(notice);
  if (!isBelow && notice.parentElement !== document.body) byId("sections").before(notice);
  byId("problem").hidden = !title;
  byId("problem").className = `notice ${grade}`;
  setText(byId("problem-title"), title ?? "");
  setText(byId("problem-help"), help ?? "");
  setText(byId("problem-details"), details ?? "");
  byId("problem-more").hidden = !details;
  setText(byId("no-picture"), grade === "" ? "Waiting for the camera" : "No picture");
  if (!isBusy(byId("learning"))) byId("learning").checked = Boolean(state.status?.learning);
  const rates = ratesNow();
  if (JSON.stringify(rates) === shownRates) return;
  shownRates = JSON.stringify(rates);
  byId("rates").replaceChildren(...rates.flatMap(([name, text]) => [element("dt", name), element("dd", text)]));
}

function conditionNow() {
  const { link, status } = state;
  const problem = (grade, word, title, help, details) => ({ grade, word, title, help, details });
  pictureDueAt = status ? (pictureDueAt ?? performance.now() + CAMERA_PATIENCE_MS) : null;
  if (link === "refused") {
    return problem("bad", "Old link", "This link no longer works.", "The web node was started again. Open the new link that it printed.");
  }
  if (link === "full") {
    return problem("bad", "Full", "Too many pages are open.", "Close one of the others, and this page goes on by itself.");
  }
  if (link === "down") {
    return problem("bad", "Offline", "The robot cannot be reached.", `Check the network, and that the web node runs. ${RETURNS}`);
  }
  if (state.is_lost) {
    return problem("bad", "No learner", "The learner is not answering.", `It has stopped, or is still starting. ${RETURNS}`, `Its node is ${state.learner}.`);
  }
  if (!status) return { grade: "", word: "Connecting" };
  const details = status.problem?.details;
  if (!status.active) return problem("warn", "Not active", "The learner is not active.", RETURNS, details);
  if (!state.has_picture) {
    if (performance.now() < pictureDueAt) return { grade: "", word: "Connecting" };
    return problem("bad", "No camera", "No picture is coming from the camera.", RETURNS, details);
  }
  if (!status.learning) return problem("warn", "Paused", "Learning is paused.", "Turn it on under Robot to teach.", details);
  if (details) return problem("warn", "Problem", status.problem.message, "", details);
  return { grade: "good", word: "Live" };
}

function ratesNow() {
  const { status } = state;
  if (!status) return [["Learner", "Not connected"]];
  const perSecond = (rate) => (rate < 0.1 ? "Nothing" : `${counted(Number(rate.toFixed(rate < 1 ? 1 : 0)), "frame")} a second`);
  const delay = status.prediction_rate >= 0.1 && status.latency_median_ms;
  const waiting = status.backlog ? `, and ${status.backlog} wait` : "";
  return [
    ["Problems", status.problem?.message ?? "None"],
    ["Camera", perSecond(status.frame_rate)],
    ["Naming", perSecond(status.prediction_rate) + (delay ? `, ${Math.round(delay)}\u00a0ms late` : "")],
    ["Learning", perSecond(status.learning_rate) + waiting],
    ["Knows", counted(status.classes.length, "class")],
    ["Method", status.strategy],
    ["Memory", `${Math.round(status.memory_mb)} MB in use`],
    ["Node", state.learner],
  ];
}

async function showPhoneLinks() {
  const links = await get("phone");
  const codes = links.map(({ link, picture }) =>
    element("p", element("img", { src: picture, alt: "A QR code of the link" }), element("small", link)),
  );
  const help = links.length
    ? "Scan it with a phone on the robot's network. Whoever has it can see the camera, and teach."
    : "Only this machine can reach the page. To let a phone in, launch it with web_host:=0.0.0.0.";
  byId("phone").replaceChildren(element("p.help", help), ...codes);
}
