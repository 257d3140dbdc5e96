// One take in the gallery, and the thumbnails of its pictures.

import { moveTake, undoTake } from "./corrections.js";
import { counted, dateOf, element, pathOf } from "./dom.js";
import { warningNotice } from "./lesson.js";
import { actionButton } from "./prompts.js";
import { get } from "./server.js";

const FIRST_PICTURES = 4;
const THUMBNAIL_PIXELS = 160;
const MARGIN = 1.15;
const OUTLINE_COLOUR = "#5aaaff";

export class TakeRow {
  constructor(take) {
    this.take = take;
    this.notices = element("div.stack", { hidden: true });
    this.pictures = element("div.pictures");
    const facts = [dateOf(take.time), counted(take.frames, "frame"), take.is_tracked ? "learned by itself" : take.robot.split(":")[0]].filter(Boolean);
    const buttons = element(
      "div.row",
      take.can_move && actionButton("button", "Move", () => moveTake(take)),
      take.can_undo && actionButton("button.danger", "Undo", () => undoTake(take)),
    );
    this.element = element("div.take.stack", element("small", facts.join(" · ")), this.pictures, this.notices, buttons);
  }

  async fetchFirstPictures() {
    const isLacking = this.take.id && this.take.picture_count && !this.pictures.hasChildNodes();
    if (isLacking && !document.body.classList.contains("without-access")) await this.showPictures(FIRST_PICTURES);
  }

  showWarnings(warnings) {
    const own = warnings.filter((each) => each.take_id === this.take.id);
    if (JSON.stringify(own) === this.warned) return;
    this.warned = JSON.stringify(own);
    this.notices.hidden = !own.length;
    this.notices.replaceChildren(...own.map((each) => warningNotice(each, this.take)));
  }

  async showPictures(most) {
    const { id, label, picture_count } = this.take;
    const [{ pictures }] = await get("takes", { take_id: id, label, pictures: most });
    const more = picture_count - pictures.length;
    this.pictures.replaceChildren(...pictures.map(thumbnail));
    if (more > 0) this.pictures.append(actionButton("button", `+${more}`, () => this.showPictures(picture_count)));
  }
}

/** A square around what was taught, with its outline. */
export function thumbnail({ picture, outline, box: [x, y, width, height] }) {
  const canvas = element("canvas.thumbnail", { width: THUMBNAIL_PIXELS, height: THUMBNAIL_PIXELS });
  const image = new Image();
  image.onload = () => {
    const side = Math.min(MARGIN * Math.max(width, height), Math.max(image.width, image.height));
    const corner = [x + (width - side) / 2, y + (height - side) / 2];
    const pen = canvas.getContext("2d");
    pen.scale(canvas.width / side, canvas.height / side);
    pen.translate(-corner[0], -corner[1]);
    pen.drawImage(image, 0, 0);
    Object.assign(pen, { strokeStyle: OUTLINE_COLOUR, lineWidth: side / 40, lineJoin: "round" });
    pen.stroke(new Path2D(pathOf(outline)));
  };
  image.src = picture;
  return canvas;
}
