// Saving, copying, loading, merging and deleting snapshots.

import { byId, dateOf, element, named, setChildren } from "./dom.js";
import { place } from "./place.js";
import { acting, actionButton, askText, confirmed, toast } from "./prompts.js";
import { events, get, post, state, upload } from "./server.js";

const SUFFIX = ".safetensors";
// Another page or node may add one, and the learner announces no files.
const REFRESH_MS = 3000;
let rows = new Map();

export function startSnapshots() {
  const file = byId("file");
  const listIfShown = () => place.tab === "robot" && state.status && !document.hidden && list().catch(() => {});
  events.addEventListener("tab", listIfShown);
  events.addEventListener("knowledge", listIfShown);
  setInterval(listIfShown, REFRESH_MS);
  byId("save").onclick = acting(save);
  byId("upload").onclick = () => file.click();
  file.onchange = acting(async () => {
    const [chosen] = file.files;
    return chosen && send(chosen).finally(() => (file.value = ""));
  });
}

const titleOf = (name) => name.replace(/\.safetensors$/, "");

async function send(file) {
  const limit = await get("upload_limit");
  if (limit && file.size > limit * 2 ** 20) throw new Error(`That file is over the robot's limit of ${limit} MB.`);
  toast({ message: `Uploading ${file.name}.` });
  const { name } = await upload(file);
  await list();
  return { message: `Uploaded ${titleOf(name)}. Load it or add it to use it.` };
}

async function list() {
  const keyed = (await get("snapshots")).map((each) => [JSON.stringify(each), each]);
  rows = new Map(keyed.map(([key, each]) => [key, rows.get(key) ?? rowOf(each)]));
  setChildren(byId("snapshots"), [...rows.values()]);
}

function rowOf({ name, size, time }) {
  const facts = `${dateOf(time)} · ${Math.max(size / 1e6, 0.1).toFixed(1)}\u00a0MB`;
  return element(
    "li.stack",
    element("div", named(titleOf(name)), element("small", facts)),
    element(
      "div.row.wrap",
      actionButton("button", "Load", () => load(name)),
      actionButton("button", "Add", () => merge(name)),
      element("a.button.needs-access", { href: `api/download?${new URLSearchParams({ name })}`, download: name }, "Download"),
      actionButton("button.danger.needs-access", "Delete", () => remove(name)),
    ),
  );
}

async function change(action, name, message) {
  const { details } = await post(action, { name });
  await list();
  return { message, details };
}

async function save() {
  const today = new Date().toLocaleDateString("sv");
  const name = (await askText({ title: "Name the snapshot", yes: "Save", value: `snapshot-${today}` }))?.trim();
  if (!name) return null;
  const exists = (await get("snapshots")).some((each) => [name, name + SUFFIX].includes(each.name));
  if (exists && !(await confirmed(`Replace ${name}?`, "A snapshot of that name exists.", "Replace it"))) return null;
  return change("save_snapshot", name, `Saved ${titleOf(name)}.`);
}

async function load(name) {
  const text = "It replaces all that the robot knows now. That is first saved, as a snapshot whose name begins with “replaced”.";
  return (await confirmed(`Load ${titleOf(name)}?`, text, "Load it")) && change("load_snapshot", name, `Loaded ${titleOf(name)}.`);
}

async function merge(name) {
  const text = "The robot learns what is in it, and its corrections. To be able to go back, save a snapshot first.";
  return (await confirmed(`Add ${titleOf(name)}?`, text, "Add it")) && change("merge", name, `Added ${titleOf(name)}.`);
}

async function remove(name) {
  const text = "The file is erased for good. What the robot knows now stays.";
  return (await confirmed(`Delete ${titleOf(name)}?`, text, "Delete it")) && change("delete_snapshot", name, `Deleted ${titleOf(name)}.`);
}
