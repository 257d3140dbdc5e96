// Talks to the web node. Every address is relative, so it carries the token in the page's path.

const RETRY_MS = 1000;
const SILENCE_MS = 8000;
const TRY_AGAIN_LATER = 1013;

/** The newest that is known. `link` is "connecting", "open", "full", "down" or "refused". */
export const state = { link: "connecting", status: null, view: null, outline: null, questions: [], lesson: null, knowledge: "" };

/** "update" follows any change of `state`; "knowledge" one of what the robot has been taught. */
export const events = new EventTarget();

export const classNames = () => state.status?.classes.map((each) => each.label) ?? [];

export const get = (name, query = {}) => request(`${name}?${new URLSearchParams(query)}`);

export function post(name, fields = {}) {
  return request(name, { method: "POST", body: JSON.stringify(fields) });
}

export function upload(file) {
  const query = new URLSearchParams({ name: file.name });
  return request(`upload?${query}`, { method: "POST", body: file });
}

async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The robot cannot be reached.");
  });
  if (response.ok) return response.json();
  const { message, details } = await response.json().catch(() => ({ message: "The robot refused that." }));
  throw Object.assign(new Error(message), { details, status: response.status });
}

let socket = null;
let timer = null;

/** A page that is out of sight disconnects, so that the robot stops making pictures for it. */
export function stayConnected() {
  document.addEventListener("visibilitychange", connect);
  connect();
}

function connect() {
  disconnect();
  if (document.hidden) return;
  const address = new URL("api/live", location.href);
  address.protocol = location.protocol.replace("http", "ws");
  socket = new WebSocket(address);
  socket.onopen = askForMore;
  socket.onclose = reconnect;
  socket.onmessage = ({ data }) => {
    update({ ...JSON.parse(data), link: "open" });
    askForMore();
  };
  timer = setTimeout(reconnect, SILENCE_MS);
}

function askForMore() {
  socket.send("next");
  clearTimeout(timer);
  // A phone that leaves the Wi-Fi is told of it only much later.
  timer = setTimeout(reconnect, SILENCE_MS);
}

function disconnect() {
  clearTimeout(timer);
  if (!socket) return;
  socket.onopen = socket.onclose = socket.onmessage = null;
  socket.close();
  socket = null;
}

function reconnect(closing) {
  disconnect();
  timer = setTimeout(connect, RETRY_MS);
  const down = (link) => socket?.readyState !== WebSocket.OPEN && update({ link, status: null, lesson: null });
  if (closing?.code === TRY_AGAIN_LATER) return down("full");
  if (state.link !== "refused") down("down");
  // A socket does not say why it was refused.
  fetch("icon.svg").then(({ status }) => down(status === 403 ? "refused" : "down"), () => down("down"));
}

function update(changes) {
  Object.assign(state, changes);
  const before = state.knowledge;
  state.knowledge = JSON.stringify(state.status && [state.status.classes, state.status.changes]);
  if (state.status && state.knowledge !== before) events.dispatchEvent(new Event("knowledge"));
  events.dispatchEvent(new Event("update"));
}
