// Says so if the learner keeps its pictures and snapshots from this page's web node.

import { sentence } from "./dom.js";
import { events, get } from "./server.js";

const REFUSED = 400;
const CAUSE = "This page's web node runs on another computer than the learner, or as another user.";

export function startAccess() {
  // A learner that was started again may have another setting.
  events.addEventListener("knowledge", () =>
    get("access").then(
      () => show(""),
      (error) => error.status === REFUSED && show(`${CAUSE} ${sentence(error.message)}`),
    ),
  );
}

function show(refusal) {
  document.body.classList.toggle("without-access", Boolean(refusal));
  for (const notice of document.querySelectorAll(".no-access")) {
    notice.textContent = refusal;
    notice.hidden = !refusal;
  }
}
