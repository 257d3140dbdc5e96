// One class in the gallery. Its takes are fetched only when it is opened.

import { forgetClass, joinClass, renameClass, undoTracked } from "./corrections.js";
import { counted, element, named, percent, sentence, setBadge, setText } from "./dom.js";
import { actionButton } from "./prompts.js";
import { get } from "./server.js";
import { TakeRow, thumbnail } from "./takes.js";

const TAKES_AT_ONCE = 10;
const [GOOD, FAIR] = [0.8, 0.5];

export class ClassCard {
  constructor(label) {
    this.label = label;
    this.frames = 0;
    this.health = null;
    this.rows = new Map();
    this.takesShown = TAKES_AT_ONCE;
    this.cover = element("div.thumbnail");
    this.size = element("small");
    this.recognised = element("span.recognised", "Checking");
    this.badge = element("span.badge.warn", { hidden: true, title: "Takes that look wrong" });
    this.summary = element("p.help");
    this.takes = element("div.stack");
    this.undoTracked = actionButton("button", "Undo its own takes", () => undoTracked(label));
    this.undoTracked.hidden = true;
    const buttons = element(
      "div.row.wrap",
      actionButton("button", "Rename", () => renameClass(label)),
      actionButton("button", "Join", () => joinClass(label)),
      actionButton("button.danger", "Forget", () => forgetClass(label)),
      this.undoTracked,
    );
    this.element = element(
      "details.card.class",
      { ontoggle: () => this.showTakes() },
      element("summary", this.cover, element("div.grow", element("h2", named(label)), this.size, this.recognised), this.badge),
      element("div.inside.stack", this.summary, buttons, this.takes),
    );
  }

  /** How many of its takes may show something else. */
  get doubts() {
    return this.health?.warnings.filter((each) => each.kind !== "one_view").length ?? 0;
  }

  async refresh(frames) {
    const hasChanged = frames !== this.frames;
    this.frames = frames;
    this.showSize();
    await this.showTakes();
    if (!hasChanged && this.cover.hasChildNodes()) return;
    const [newest] = await get("takes", { label: this.label, newest: 1, pictures: 1 }).catch(() => []);
    this.cover.replaceChildren(...(newest?.pictures ?? []).map(thumbnail));
  }

  showHealth(health) {
    this.health = health;
    const share = health.recognised;
    const [untold] = health.summary.split(/[.,]/);
    setText(this.recognised, share === null ? untold : `${percent(share)} recognised`);
    const grade = share === null ? "" : share >= GOOD ? "good" : share >= FAIR ? "warn" : "bad";
    this.recognised.className = `recognised ${grade}`;
    setText(this.summary, health.summary);
    setBadge(this.badge, this.doubts);
    this.showSize();
    for (const row of this.rows.values()) row.showWarnings(health.warnings);
  }

  showSize() {
    const takes = this.health ? `${counted(this.health.takes, "take")}, ` : "";
    setText(this.size, takes + counted(this.frames, "frame"));
  }

  async showTakes() {
    if (!this.element.open) return;
    try {
      const takes = await get("takes", { label: this.label, newest: this.takesShown + 1 });
      this.undoTracked.hidden = !takes.some((take) => take.is_tracked);
      this.showRows(takes.reverse().slice(0, this.takesShown));
      if (takes.length > this.takesShown) this.takes.append(this.olderButton());
    } catch (error) {
      this.takes.replaceChildren(element("p.notice", sentence(error.message)));
    }
  }

  showRows(takes) {
    const keyed = takes.map((take) => [JSON.stringify(take), take]);
    this.rows = new Map(keyed.map(([key, take]) => [key, this.rows.get(key) ?? new TakeRow(take)]));
    for (const row of this.rows.values()) {
      row.showWarnings(this.health?.warnings ?? []);
      row.fetchFirstPictures();
    }
    this.takes.replaceChildren(...[...this.rows.values()].map((row) => row.element));
  }

  olderButton() {
    return actionButton("button", "Show older takes", () => {
      this.takesShown += TAKES_AT_ONCE;
      return this.showTakes();
    });
  }
}
