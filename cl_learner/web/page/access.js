// Says so if the learner keeps its pictures and snapshots from this page's web node.

import { element, explained } from "./dom.js";
import { events, get } from "./server.js";

const REFUSED = 400;
const message = "This page shows no kept pictures, and cannot copy or delete snapshots. Its web node runs on another computer than the learner, or as another user.";

export function startAccess() {
  // A learner that was started again may have another setting.
  events.addEventListener("knowledge", () =>
    get("access").then(
      () => show(null),
      (error) => error.status === REFUSED && show(error.details),
    ),
  );
}

function show(details) {
  if (document.body.classList.contains("without-access") === Boolean(details)) return;
  document.body.classList.toggle("without-access", Boolean(details));
  for (const notice of document.querySelectorAll(".no-access")) {
    notice.replaceChildren(element("div", explained({ message, details })));
    notice.hidden = !details;
  }
  // The cards now ask for the pictures that they had to leave out.
  if (!details) events.dispatchEvent(new Event("knowledge"));
}
