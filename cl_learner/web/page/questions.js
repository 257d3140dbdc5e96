// The robot's open questions, each answered with a tap.

import { byId, element, named, setBadge } from "./dom.js";
import { showOutcome } from "./outcome.js";
import { acting, actionButton, askName } from "./prompts.js";
import { classNames, events, get, post, state } from "./server.js";

const MOST_GUESSES = 3;
const cards = new Map();

export function startQuestions() {
  const asking = byId("asking");
  const showAsking = async () => (asking.checked = await get("asking"));
  asking.onchange = acting(() => post("asking", { data: asking.checked }).finally(showAsking));
  events.addEventListener("tab", () => showAsking().catch(() => {}));
  events.addEventListener("knowledge", () => showAsking().catch(() => {}));
  events.addEventListener("update", draw);
}

/** New ones go to the end, so that a button does not move from under a finger. */
function draw() {
  const open = new Set(state.questions.map((each) => each.id));
  for (const [id, card] of cards) {
    if (!open.has(id)) {
      card.remove();
      cards.delete(id);
    }
  }
  for (const question of state.questions.filter((each) => !cards.has(each.id))) {
    cards.set(question.id, byId("question-list").appendChild(cardOf(question)));
  }
  byId("no-questions").hidden = Boolean(cards.size);
  setBadge(byId("open-questions"), cards.size);
}

function cardOf({ id, picture, guesses }) {
  const answer = async (label) => {
    if (!label) return;
    const result = await post("answer", { question: id, label });
    // An answer may be one view, which is no fault of the person's.
    const warnings = result.warnings.filter((each) => each.kind !== "one_view");
    showOutcome(byId("answered"), { ...result, warnings });
  };
  const askForName = () => askName({ title: "What is it called?", yes: "Teach", choices: classNames() });
  return element(
    "div.card.question",
    element("h2", state.outline ? "What is in the box?" : "What is this?"),
    element("img", { src: picture, alt: "What the robot asks about" }),
    element(
      "div.chips",
      guesses.slice(0, MOST_GUESSES).map((label) => actionButton("button.primary", named(label), () => answer(label))),
      actionButton("button", guesses.length ? "Something else" : "Name it", async () => answer(await askForName())),
      state.outline && actionButton("button", "Nothing it was taught", () => answer("background")),
      actionButton("button", "Skip", () => post("skip", { question: id })),
    ),
  );
}
