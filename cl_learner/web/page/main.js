// Starts the page's parts.

import { startAccess } from "./access.js";
import { startCondition } from "./condition.js";
import { startCorrecting } from "./correcting.js";
import { startGallery } from "./gallery.js";
import { startLesson } from "./lesson.js";
import { startMap } from "./map.js";
import { startPlace } from "./place.js";
import { startQuestions } from "./questions.js";
import { stayConnected } from "./server.js";
import { startSnapshots } from "./snapshots.js";
import { startTeaching } from "./teaching.js";
import { startView } from "./view.js";

startLesson();
startView();
startTeaching();
startCorrecting();
startGallery();
startQuestions();
startMap();
startSnapshots();
startAccess();
startCondition();
startPlace();
stayConnected();
