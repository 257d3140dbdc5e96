// The robot's questions, one at a time in the camera's place. Each stays until it is dealt with.

import { byId, element, named, setBadge } from "./dom.js";
import { isLessonOpen, send } from "./lesson.js";
import { askClass } from "./names.js";
import { go, place } from "./place.js";
import { acting, actionButton, ignoreDoubleTap, isBusy, toast } from "./prompts.js";
import { classNames, events, get, post, state } from "./server.js";

const MOST_GUESSES = 3;
const CHECK_MS = 3000;
let shown = null;

export function startQuestions() {
  const asking = byId("asking");
  asking.onclick = acting(async () => showAsking(await post("asking", { data: asking.checked })));
  byId("show-questions").onclick = () => go({ isAnswering: true });
  byId("hide-questions").onclick = () => go({ isAnswering: false });
  events.addEventListener("update", draw);
  events.addEventListener("knowledge", checkAsking);
  setInterval(checkAsking, CHECK_MS);
}

async function checkAsking() {
  if (!state.status || document.hidden) return;
  const before = sessionStorage.getItem("asking");
  const isOn = await get("asking").catch(() => null);
  if (isOn === null || isBusy(byId("asking")) || before !== sessionStorage.getItem("asking")) return;
  if (before === "true" && !isOn) {
    const work = async () => showAsking(await post("asking", { data: true }));
    toast({ message: "The robot has stopped asking. It was restarted, or someone turned that off.", back: { text: "Let it ask", work } });
  }
  showAsking(isOn);
}

function showAsking(isOn) {
  byId("asking").checked = isOn;
  sessionStorage.setItem("asking", isOn);
}

function draw() {
  const isShown = place.isAnswering && !isLessonOpen();
  const [question] = state.questions;
  byId("questions").hidden = byId("hide-questions").hidden = !isShown;
  byId("show-questions").hidden = isShown;
  byId("asked").hidden = !isShown || !question;
  setBadge(byId("open-questions"), state.questions.length);
  // A name that has gone since it asked would come back as a class.
  const guesses = question?.guesses.filter((name) => classNames().includes(name)).slice(0, MOST_GUESSES);
  const key = JSON.stringify([question?.id, guesses]);
  if (key === shown) return;
  shown = key;
  if (question) byId("asked").src = question.picture;
  byId("question").replaceChildren(question ? cardOf(question.id, guesses) : element("p.card", "It has no questions now."));
  ignoreDoubleTap(byId("question"));
}

function cardOf(id, guesses) {
  const answer = (label) => label && send("answer", { question: id, label });
  const askForName = () => askClass({ title: "What is it called?", yes: "Teach" });
  return element(
    "div.card",
    element("h2", state.outline ? "What is in the box?" : "What is this?"),
    element(
      "div.chips",
      guesses.map((label) => actionButton("button.primary", named(label), () => answer(label))),
      actionButton("button", guesses.length ? "Something else" : "Name it", async () => answer(await askForName())),
      state.outline && actionButton("button", "Nothing it was taught", () => answer("background")),
      actionButton("button", "Skip", () => post("skip", { question: id })),
    ),
  );
}
