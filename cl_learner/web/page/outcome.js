// The result of a lesson or an answer, with its warnings and a way to take it back.

import { moveTake } from "./corrections.js";
import { element, sentence } from "./dom.js";
import { actionButton } from "./prompts.js";
import { post } from "./server.js";

export function showOutcome(place, { message, take_id, warnings, can_move }) {
  const settle = (result) => result && showNote(place, result.message);
  const undo = async () => {
    await post("undo_take", { take_id });
    showNote(place, "Undone. The robot no longer has that lesson.");
  };
  const headline = element("div.row", element("p.grow", message), take_id && actionButton("button", "Undo", undo));
  const notices = warnings.map((warning) => warningNotice(warning, can_move, settle));
  place.replaceChildren(element("div.card", headline, notices));
}

export function showFailure(place, error) {
  place.replaceChildren(element("p.notice.bad", sentence(error.message)));
}

/** `onMoved` gets the learner's answer, and what it returns is shown. */
export function warningNotice({ take_id, label, other, message }, canMove, onMoved = (result) => result) {
  const move = async () => onMoved(await moveTake({ id: take_id, label }, other));
  const button = other && canMove && element("div.row", actionButton("button", `Move it to ${other}`, move));
  return element("div.notice.stack", element("p", message), button);
}

function showNote(place, text) {
  place.replaceChildren(element("p.card", text));
}
