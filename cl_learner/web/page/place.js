// Where on the page a person is. It is kept in the address, for a reload and for Back.

import { byId } from "./dom.js";
import { events } from "./server.js";

const TABS = ["teach", "classes", "map", "robot"];
const buttons = document.querySelectorAll("nav button");
const wide = matchMedia("(min-width: 900px)");

/** With `isAnswering`, the robot's questions take the camera's place. */
export const place = { tab: "teach", isAnswering: false };

export function go(changes) {
  const { tab, isAnswering } = { ...place, ...changes };
  const hash = `#${tab}${isAnswering ? "+questions" : ""}`;
  if (hash !== (location.hash || "#teach")) history.pushState(null, "", hash);
  show();
}

export function startPlace() {
  for (const button of buttons) button.onclick = () => go({ tab: button.dataset.tab });
  addEventListener("popstate", () => {
    byId("dialog").close();
    show();
  });
  wide.onchange = show;
  show();
}

function show() {
  const [named, questions] = location.hash.slice(1).split("+");
  const tab = TABS.includes(named) ? named : "teach";
  // A wide screen always shows the camera.
  place.tab = tab === "teach" && wide.matches ? "classes" : tab;
  place.isAnswering = Boolean(questions);
  document.body.dataset.tab = place.tab;
  for (const button of buttons) button.setAttribute("aria-current", button.dataset.tab === place.tab);
  events.dispatchEvent(new Event("tab"));
  events.dispatchEvent(new Event("update"));
}
