// The sound module: the prompt, the starting sounds and the two drop zones.

import { ask, on, say, state, upload } from "./link.js";
import { $, make } from "./parts.js";

export const channel = () => Number($("#channel").value);
export const home = () => (channel() in state.setup.sounds ? channel() : 1); // The channel whose sound it plays.
const sources = new Map(); // By channel: the verb and argument that made its sound, and the seed.
const nameOf = (number) => state.setup.sounds[number] ?? state.setup.sounds[1];

async function choose(verb, source, seed = 0, knobs = "") {
  const number = channel();
  const options = [`knob=${knobs}`, ...(verb === "timbre/preset" ? [] : [`seed=${seed}`])];
  const name = await ask(verb, (id) => [id, source, `channel=${number}`, ...options]);
  if (name !== null) sources.set(number, { name, verb, source, seed });
}

function refresh() {
  const job = state.jobs.findLast((each) => each.place === `channel ${channel()}`);
  const name = job?.title ?? nameOf(channel()) ?? "No sound";
  $("#sound-name").value = name;
  $("#sound-name").classList.toggle("busy", Boolean(job));
  for (const button of $("#starters").querySelectorAll("button")) button.ariaPressed = button.textContent === name;
}

export function dropZone(zone, use) {
  const take = async (file) => {
    const path = file && (await upload(file));
    if (path) use(path);
  };
  const input = $("input", zone);
  input.onchange = () => take(input.files[0]).then(() => (input.value = ""));
  zone.ondragover = () => zone.classList.add("over");
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    zone.classList.remove("over");
    take(event.dataTransfer.files[0]);
  };
}

async function listStarters() {
  const families = await (await fetch("/page/sounds.json")).json();
  for (const [family, names] of Object.entries(families)) {
    const tab = make("button", { textContent: family });
    tab.onclick = () => {
      for (const other of $("#families").children) other.ariaPressed = other === tab;
      $("#starters").replaceChildren(...names.map((name) => {
        const row = make("li");
        row.append(make("button", { textContent: name, onclick: () => choose("timbre", name) }));
        return row;
      }));
      if (state.setup && state.jobs) refresh();
    };
    $("#families").append(tab);
  }
  $("#families button").click();
}

for (let number = 1; number <= 16; number++) $("#channel").add(new Option(`Channel ${number}`, number));
$("#channel").addEventListener("change", refresh);
$("#sound-form").onsubmit = (event) => {
  event.preventDefault();
  choose("timbre", $("#sound-prompt").value);
  document.activeElement.blur(); // The computer's keys now play the sound.
};
$("#sound-again").onclick = () => {
  const name = nameOf(channel());
  const last = sources.get(channel());
  const { verb, source, seed } = last?.name === name && last.verb !== "timbre/preset" ? last : { verb: "timbre", source: name, seed: 0 };
  const knobs = Object.entries(state.knobs.positions[home()] ?? {}).filter(([knob]) => knob in state.knobs.all);
  choose(verb, source, seed + 1, knobs.map((pair) => pair.join("=")).join(" "));
};
$("#sound-save").onclick = async () => {
  const path = await ask("timbre/save", (id) => [`id=${id}`, `channel=${channel()}`]);
  if (path) say(`Saved as ${path}`);
};
// A file that misses its zone must not make the browser leave the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
dropZone($("#drop-example"), (path) => choose(path.endsWith(".timbre") ? "timbre/preset" : "timbre/like", path));
dropZone($("#drop-clip"), (path) => ask("render", (id) => [id, path, `channel=${channel()}`]));
on("setup jobs", refresh);
listStarters();
