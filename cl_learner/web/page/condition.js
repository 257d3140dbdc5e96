// How the robot is doing, in plain words.

import { byId, counted, element, sentence, setText } from "./dom.js";
import { acting, actionButton } from "./prompts.js";
import { events, get, post, state } from "./server.js";

// Subscribing takes a moment, and a problem should not flash up meanwhile.
const CAMERA_PATIENCE_MS = 3000;
const RETURNS = "This page goes on by itself when it is back.";

let pictureDueAt = null;
let shownRates = "";

export function startCondition() {
  const learning = byId("learning");
  events.addEventListener("update", draw);
  learning.onchange = acting(() => post("set_learning", { data: learning.checked }));
  byId("phone").append(actionButton("button", "Show the QR code", showPhoneLinks));
}

function draw() {
  const { grade, word, title, help } = conditionNow();
  byId("state").className = `pill ${grade}`;
  setText(byId("state"), word);
  // Above a live picture, a warning that comes and goes would move it under a dragging finger.
  const before = byId(state.status && state.has_picture ? "outcome" : "sections");
  if (before.previousElementSibling !== byId("problem")) before.before(byId("problem"));
  byId("problem").hidden = !title;
  byId("problem").className = `notice ${grade}`;
  setText(byId("problem-title"), title ?? "");
  setText(byId("problem-help"), help ?? "");
  setText(byId("no-picture"), grade === "" ? "Waiting for the camera" : "No picture");
  if (!byId("learning").disabled) byId("learning").checked = Boolean(state.status?.learning);
  const rates = ratesNow();
  if (JSON.stringify(rates) === shownRates) return;
  shownRates = JSON.stringify(rates);
  byId("rates").replaceChildren(...rates.flatMap(([name, text]) => [element("dt", name), element("dd", text)]));
}

function conditionNow() {
  const { link, status } = state;
  const problem = (grade, word, title, help) => ({ grade, word, title, help });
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
    return problem("bad", "No learner", "The learner is not answering.", `The node ${state.learner} has stopped, or is still starting. ${RETURNS}`);
  }
  if (!status) return { grade: "", word: "Connecting" };
  const details = status.error && sentence(status.error);
  if (!status.active) return problem("warn", "Not active", "The learner is not active.", details || RETURNS);
  if (!state.has_picture) {
    if (performance.now() < pictureDueAt) return { grade: "", word: "Connecting" };
    return problem("bad", "No camera", "No picture is coming from the camera.", `${RETURNS} ${details}`);
  }
  if (details) return problem("warn", "Problem", "The learner reports a problem.", details);
  if (!status.learning) return problem("warn", "Not learning", "Learning is off.", "Turn it on under Robot to teach.");
  return { grade: "good", word: "Live" };
}

function ratesNow() {
  const { status } = state;
  if (!status) return [["Learner", "Not connected"]];
  const perSecond = (rate) => (rate < 0.1 ? "Nothing" : `${rate.toFixed(rate < 1 ? 1 : 0)} frames a second`);
  const delay = status.prediction_rate >= 0.1 && status.latency_median_ms;
  const waiting = status.backlog ? `, and ${status.backlog} wait` : "";
  return [
    ["Problems", status.error ? sentence(status.error) : "None"],
    ["Camera", perSecond(status.frame_rate)],
    ["Naming", perSecond(status.prediction_rate) + (delay ? `, ${Math.round(delay)}\u00a0ms late` : "")],
    ["Learning", perSecond(status.learning_rate) + waiting],
    ["Knows", counted(status.classes.length, "object")],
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
