// The socket to the server. It carries the same messages as OSC, and each topic's state as it changes.

export const state = {};
const listeners = [];
const waiting = new Map();
const page = Math.random().toString(36).slice(2, 8);
let socket;
let asked = 0;

/** Call `listener` whenever one of the topics changes, once all of them are known. */
export function on(topics, listener) {
  listeners.push([topics.split(" "), listener]);
}

function tell(topic, ...news) {
  for (const [topics, listener] of listeners) {
    if (topics.includes(topic) && (news.length || topics.every((each) => each in state))) listener(...news);
  }
}

export const say = (text, kind = "") => tell("message", text, kind);

export function send(verb, ...values) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify([`/timbrify/${verb}`, ...values]));
}

/** Resolves to the value of `done`, or to null after an error. `values` is given the request's id. */
export function ask(verb, values = (id) => [`id=${id}`]) {
  const id = `${page}-${++asked}`;
  say("");
  send(verb, ...values(id));
  return new Promise((resolve) => waiting.set(id, resolve));
}

export const fileUrl = (path) => `/files/${path.split("/").map(encodeURIComponent).join("/")}`;

export async function upload(file) {
  say(`Reading ${file.name}`);
  try {
    const response = await fetch(`/upload?name=${encodeURIComponent(file.name)}`, { method: "POST", body: file });
    if (response.ok) return (await response.json()).path;
    say(await response.text(), "error");
  } catch {
    say(`${file.name} could not be sent. It may be over 64 MB.`, "error");
  }
  return null;
}

function hear([address, id, value]) {
  const word = address.split("/")[2];
  if (word === "notice") say(value, "notice");
  if (word === "error" && !value.startsWith("Cancelled")) say(value, "error");
  if (word === "error" || word === "done") {
    waiting.get(id)?.(word === "done" ? value : null);
    waiting.delete(id);
  }
}

export function connect() {
  socket = new WebSocket(`ws://${location.host}/socket`);
  socket.binaryType = "arraybuffer";
  socket.onopen = () => tell("link", true);
  socket.onclose = () => {
    tell("link", false);
    for (const resolve of waiting.values()) resolve(null);
    waiting.clear();
    setTimeout(connect, 1000);
  };
  socket.onmessage = ({ data }) => {
    if (data instanceof ArrayBuffer) return tell("sound", new Int16Array(data));
    const news = JSON.parse(data);
    Object.assign(state, news.state);
    for (const topic in news.state) tell(topic);
    news.replies.forEach(hear);
  };
}
