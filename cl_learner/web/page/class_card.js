// One class in the gallery. It fetches its cover when it is in sight, and its takes when it is open.

import { forgetClass, joinClass, renameClass, undoTracked } from "./corrections.js";
import { counted, element, named, setBadge, setChildren, setText } from "./dom.js";
import { showOnMap } from "./map.js";
import { actionButton } from "./prompts.js";
import { get, state } from "./server.js";
import { TakeRow, thumbnail } from "./takes.js";

const TAKES_AT_ONCE = 10;
const RETRY_MS = 2000;

const inSight = new WeakSet();
const watcher = new IntersectionObserver(
  (entries) => entries.forEach(({ target, isIntersecting }) => inSight[isIntersecting ? "add" : "delete"](target)),
  { rootMargin: "200px" },
);

export class ClassCard {
  constructor(label) {
    this.label = label;
    this.frames = 0;
    this.warnings = [];
    this.rows = new Map();
    this.takesShown = TAKES_AT_ONCE;
    this.isFetching = false;
    this.name = named(label);
    this.cover = element("div.thumbnail");
    this.size = element("small");
    this.recognised = element("span");
    this.badge = element("span.badge.warn", { hidden: true, title: "Takes that look wrong" });
    this.summary = element("p.help");
    this.takes = element("div.stack");
    this.older = actionButton("button", "Show older takes", () => {
      this.takesShown += TAKES_AT_ONCE;
      return this.fetchTakes();
    });
    this.where = actionButton("button", "Where is it?", () => showOnMap(this.label));
    this.undoTracked = actionButton("button", "Undo its own takes", () => undoTracked(this.label));
    this.undoTracked.hidden = true;
    const buttons = element(
      "div.row.wrap",
      this.where,
      actionButton("button", "Rename", () => renameClass(this.label)),
      actionButton("button", "Join", () => joinClass(this.label)),
      actionButton("button.danger", "Forget", () => forgetClass(this.label)),
      this.undoTracked,
    );
    this.element = element(
      "details.card.class",
      { ontoggle: () => this.catchUp() },
      element("summary", this.cover, element("div.grow", element("h2", this.name), this.size, this.recognised), this.badge),
      element("div.inside.stack", this.summary, buttons, this.takes),
    );
    watcher.observe(this.element);
  }

  /** How many of its takes may show something else. */
  get doubts() {
    return this.warnings.filter((each) => each.kind !== "one_view").length;
  }

  discard() {
    watcher.unobserve(this.element);
  }

  /** After any change: another class's lesson changes this one's health too. */
  outdate(frames) {
    this.frames = frames;
    this.isCoverOld = this.areTakesOld = true;
    setText(this.name, this.label);
    this.showHealth({ verdict: "Checking", grade: "", summary: "Checking.", warnings: [] }, true);
  }

  showHealth({ takes, verdict, grade, summary, warnings }, hasWarnings) {
    setText(this.size, (takes ? `${counted(takes, "take")}, ` : "") + counted(this.frames, "frame"));
    setText(this.recognised, verdict);
    this.recognised.className = `recognised ${grade}`;
    setText(this.summary, summary);
    if (hasWarnings) this.warnings = warnings;
    setBadge(this.badge, this.doubts);
    for (const row of this.rows.values()) row.showWarnings(this.warnings);
  }

  async catchUp() {
    if (this.isFetching || !inSight.has(this.element)) return;
    this.isFetching = true;
    this.where.hidden = !state.outline;
    try {
      if (this.areTakesOld && this.element.open) await this.fetchTakes();
      if (this.isCoverOld && !document.body.classList.contains("without-access")) await this.fetchCover();
    } catch {
      this.isCoverOld = this.areTakesOld = true;
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    this.isFetching = false;
  }

  async fetchCover() {
    this.isCoverOld = false;
    const [{ pictures }] = await get("takes", { label: this.label, newest: 1, pictures: 1 });
    if (JSON.stringify(pictures) !== this.covered) this.cover.replaceChildren(...pictures.map(thumbnail));
    this.covered = JSON.stringify(pictures);
  }

  async fetchTakes() {
    this.areTakesOld = false;
    const takes = (await get("takes", { label: this.label, newest: this.takesShown + 1 })).reverse();
    const keyed = takes.slice(0, this.takesShown).map((take) => [JSON.stringify(take), take]);
    this.rows = new Map(keyed.map(([key, take]) => [key, this.rows.get(key) ?? new TakeRow(take)]));
    const rows = [...this.rows.values()];
    for (const row of rows) row.showWarnings(this.warnings);
    this.undoTracked.hidden = !takes.some((take) => take.is_tracked);
    setChildren(this.takes, [...rows.map((row) => row.element), ...(takes.length > rows.length ? [this.older] : [])]);
    await Promise.all(rows.map((row) => row.fetchFirstPictures()));
  }
}
