// Where the robot last saw each object: a plan from above, and a list.

import { byId, dateOf, element, named, percent, setChildren, setText } from "./dom.js";
import { fits } from "./names.js";
import { go, place } from "./place.js";
import { acting, actionButton, confirmed } from "./prompts.js";
import { events, get, post } from "./server.js";

const REFRESH_MS = 1500;
const MOST_ROWS = 50;
const MOST_NAMES = 20;
const SIDE = { width: 400, height: 280, margin: 40 };
const LEAST_METRES = 1.5;

let latest = null;
let chosen = 0;
let failures = 0;
const rows = new Map();

export function showOnMap(label) {
  byId("map-search").value = label;
  go({ tab: "map" });
  show();
}

export function startMap() {
  let isAsking = false;
  const refreshIfShown = async () => {
    if (isAsking || document.hidden || place.tab !== "map") return;
    isAsking = true;
    await refresh().finally(() => (isAsking = false));
  };
  events.addEventListener("tab", refreshIfShown);
  setInterval(refreshIfShown, REFRESH_MS);
  byId("map-search").oninput = show;
  byId("clear-map").onclick = acting(async () => {
    const text = "The robot forgets where it saw things, but not what they look like.";
    return (await confirmed("Clear the map?", text, "Clear it")) && change("clear_map");
  });
}

async function refresh() {
  try {
    latest = await get("map");
    failures = 0;
  } catch (error) {
    // A web node that has just started may not have discovered the map yet.
    const off = ++failures < 2 ? "Looking for the map." : "No object map is running. Start the robot with map:=true.";
    latest = { objects: [], problem: error.status === 503 ? off : error.message, isOff: true };
  }
  show();
}

async function change(name, fields) {
  const result = await post(name, fields);
  await refresh();
  return result;
}

function show() {
  if (!latest) return;
  const fitting = latest.objects.filter((each) => fits(each.label, byId("map-search").value));
  setText(byId("map-problem"), latest.problem);
  byId("map-problem").hidden = !latest.problem;
  byId("no-objects").hidden = Boolean(latest.objects.length || latest.isOff);
  byId("map-content").hidden = !latest.objects.length;
  const more = fitting.length - MOST_ROWS;
  setText(byId("map-more"), more > 0 ? `And ${more} more. Type a name to find one.` : fitting.length ? "" : "Nothing of that name is on the map.");
  drawPlan(fitting);
  list(fitting.slice(0, MOST_ROWS).sort((a, b) => a.gone - b.gone || a.label.localeCompare(b.label) || a.id - b.id));
}

/** Rows stay, so that a refresh never takes a button from under a finger. */
function list(objects) {
  const shown = objects.map((each) => {
    if (!rows.has(each.id)) rows.set(each.id, rowOf(each.id));
    rows.get(each.id).fill(each);
    return rows.get(each.id).row;
  });
  for (const [id, { row }] of rows) if (!shown.includes(row)) rows.delete(id);
  setChildren(byId("map-list"), shown);
}

function rowOf(id) {
  const [picture, name, spot, time] = [element("img.thumbnail", { alt: "" }), named(""), element("small"), element("small")];
  const remove = async () => {
    const text = "If the robot sees it again, it comes back.";
    return (await confirmed(`Take ${name.textContent} off the map?`, text, "Remove it")) && change("remove_object", { id });
  };
  const row = element(
    "li.card.row",
    { onclick: () => choose(id) },
    picture,
    element("div.grow", element("strong", name), spot, time),
    actionButton("button.link", "Remove", remove),
  );
  const fill = (each) => {
    const [x, y, z] = each.position.map((value) => value.toFixed(2));
    picture.hidden = !each.picture;
    if (each.picture && picture.src !== each.picture) picture.src = each.picture;
    setText(name, each.label);
    setText(spot, each.gone ? "Gone: its place is empty" : `x ${x}, y ${y}, z ${z} m · ${percent(each.confidence)} sure`);
    // Simulated time begins at zero, and is no date.
    setText(time, `Last seen ${each.last_seen > 1e9 ? dateOf(each.last_seen) : `at second ${Math.round(each.last_seen)}`}`);
    row.classList.toggle("chosen", id === chosen);
    row.classList.toggle("gone", each.gone);
  };
  return { row, fill };
}

function choose(id) {
  chosen = id;
  show();
}

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

/** x runs to the right and y up, as in RViz. */
function drawPlan(objects) {
  const plan = byId("plan");
  if (!objects.length) return plan.replaceChildren();
  const picked = objects.find((each) => each.id === chosen);
  const places = [...objects.map((each) => each.position), ...(picked ? [picked.seen_from] : [])];
  const [xs, ys] = [0, 1].map((axis) => places.map((each) => each[axis]));
  const span = (values) => Math.max(Math.max(...values) - Math.min(...values), LEAST_METRES);
  const middle = (values) => (Math.max(...values) + Math.min(...values)) / 2;
  const scale = Math.min((SIDE.width - 2 * SIDE.margin) / span(xs), (SIDE.height - 2 * SIDE.margin) / span(ys));
  const [midX, midY] = [middle(xs), middle(ys)];
  const at = ([x, y]) => [SIDE.width / 2 + scale * (x - midX), SIDE.height / 2 - scale * (y - midY)];
  const metres = 10 ** Math.floor(Math.log10(150 / scale));
  const parts = [
    shape("path", { class: "ruler", d: `M12 ${SIDE.height - 16}v6h${metres * scale}v-6` }),
    shape("text", { class: "ruler", x: 18 + metres * scale, y: SIDE.height - 9 }, `${metres} m`),
  ];
  if (picked) {
    const [x, y] = at(picked.seen_from);
    parts.push(shape("path", { class: "sight", d: `M${x} ${y}L${at(picked.position)}` }));
    parts.push(shape("rect", { class: "robot", x: x - 6, y: y - 6, width: 12, height: 12, rx: 2 }));
    parts.push(shape("text", { x, y: y + 20 }, "seen from here"));
  }
  const written = [];
  for (const each of objects) {
    const [x, y] = at(each.position);
    const dot = shape("circle", { class: `${each.gone ? "gone" : ""} ${each === picked ? "chosen" : ""}`, cx: x, cy: y, r: 7 });
    dot.onclick = () => {
      choose(each.id);
      rows.get(each.id)?.row.scrollIntoView({ block: "nearest" });
    };
    parts.push(dot);
    const text = each.label.slice(0, 24);
    const isFree = (top) => written.every((other) => Math.abs(other.top - top) > 12 || Math.abs(other.x - x) > 3.3 * (other.length + text.length));
    const top = [y - 12, y + 21].find(isFree) ?? (each === picked ? y - 12 : null);
    if (top !== null && (each === picked || written.length < MOST_NAMES)) {
      written.push({ x, top, length: text.length });
      parts.push(shape("text", { x, y: top }, text));
    }
  }
  plan.replaceChildren(...parts);
}
