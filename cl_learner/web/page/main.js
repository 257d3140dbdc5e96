// Starts the page's parts, and switches between its tabs.

import { startAccess } from "./access.js";
import { startCondition } from "./condition.js";
import { startCorrecting } from "./correcting.js";
import { startGallery } from "./gallery.js";
import { startMap } from "./map.js";
import { startQuestions } from "./questions.js";
import { events, stayConnected } from "./server.js";
import { startSnapshots } from "./snapshots.js";
import { startTeaching } from "./teaching.js";
import { startView } from "./view.js";

const tabs = document.querySelectorAll("nav button");
const wide = matchMedia("(min-width: 900px)");

function showTab(name) {
  // A wide screen always shows the live view.
  const shown = name === "teach" && wide.matches ? "classes" : name;
  document.body.dataset.tab = shown;
  for (const tab of tabs) tab.setAttribute("aria-current", tab.dataset.tab === shown);
  events.dispatchEvent(new Event("tab"));
}

startView();
startTeaching();
startCorrecting();
startGallery();
startQuestions();
startMap();
startSnapshots();
startAccess();
startCondition();
for (const tab of tabs) tab.onclick = () => showTab(tab.dataset.tab);
wide.onchange = () => showTab(document.body.dataset.tab);
showTab("teach");
stayConnected();
