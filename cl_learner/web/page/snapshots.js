// Saving, downloading, uploading and loading snapshots.

import { byId, dateOf, element, named } from "./dom.js";
import { acting, actionButton, askName, confirmed, toast } from "./prompts.js";
import { events, get, post, upload } from "./server.js";

const SUFFIX = ".safetensors";

export function startSnapshots() {
  const file = byId("file");
  const listIfShown = () => document.body.dataset.tab === "robot" && list().catch(() => {});
  events.addEventListener("tab", listIfShown);
  events.addEventListener("knowledge", listIfShown);
  byId("save").onclick = acting(save);
  byId("upload").onclick = () => file.click();
  file.onchange = acting(async () => {
    const [chosen] = file.files;
    return chosen && send(chosen).finally(() => (file.value = ""));
  });
}

async function send(file) {
  const limit = await get("upload_limit");
  if (limit && file.size > limit * 2 ** 20) throw new Error(`that file is over the learner's limit of ${limit} MB`);
  toast(`Uploading ${file.name}.`);
  const result = await upload(file);
  await list();
  return result;
}

async function list() {
  byId("snapshots").replaceChildren(...(await get("snapshots")).map(rowOf));
}

function rowOf({ name, size, time }) {
  const facts = `${dateOf(time)} · ${Math.max(size / 1e6, 0.1).toFixed(1)}\u00a0MB`;
  return element(
    "li.row",
    element("div.grow", named(name.replace(/\.safetensors$/, "")), element("small", facts)),
    element("a.button.needs-access", { href: `api/download?${new URLSearchParams({ name })}`, download: name }, "Download"),
    actionButton("button", "Load", () => load(name)),
  );
}

async function save() {
  const today = new Date().toLocaleDateString("sv");
  const name = await askName({ title: "Name the snapshot", yes: "Save", value: `snapshot-${today}` });
  if (!name) return null;
  const exists = (await get("snapshots")).some((each) => [name, name + SUFFIX].includes(each.name));
  if (exists && !(await confirmed(`Replace ${name}?`, "A snapshot of that name exists.", "Replace it"))) return null;
  const result = await post("save_snapshot", { name });
  await list();
  return result;
}

async function load(name) {
  const text = "It replaces all that the robot knows now. That is first saved, as a snapshot whose name begins with “replaced”.";
  if (!(await confirmed(`Load ${name}?`, text, "Load it"))) return null;
  const result = await post("load_snapshot", { name });
  await list();
  return result;
}
