// The knobs of the chosen channel's sound, and its morph.

import { ask, on, say, send, state } from "./link.js";
import { $, copyOf } from "./parts.js";
import { channel, dropZone, home } from "./sounds.js";

const PIXELS_FOR_A_TURN = 160;
const OWN_MS = 400; // After a touch, the server's echo of an earlier position must not pull a knob back.
const dials = new Map();
const positions = () => state.knobs.positions[home()] ?? {};

function draw(dial, position) {
  const input = $("input", dial);
  const share = (value) => (value - input.min) / (input.max - input.min);
  input.value = position;
  dial.style.setProperty("--at", share(position));
  dial.style.setProperty("--zero", share(0));
  dial.classList.toggle("moved", position !== 0);
  $("output", dial).value = `${position > 0 && input.min < 0 ? "+" : ""}${Math.round(100 * position)}`;
}

function addDial(name, least, title, holder) {
  const dial = copyOf("#dial");
  const input = Object.assign($("input", dial), { min: least, ariaLabel: name });
  const turn = (wanted) => {
    const position = Math.round(100 * Math.min(Math.max(wanted, least), 1)) / 100 + 0;
    if (input.disabled || document.body.classList.contains("learning")) return;
    dial.touched = performance.now();
    draw(dial, position);
    send(`knob/${name}`, position, `channel=${channel()}`);
    clearTimeout(dial.settling);
    dial.settling = setTimeout(refresh, OWN_MS + 50);
  };
  let held = null; // Where the pointer last was, and the position unrounded.
  dial.onpointerdown = (event) => {
    dial.setPointerCapture(event.pointerId);
    held = { x: event.clientX, y: event.clientY, position: input.valueAsNumber };
  };
  dial.onpointermove = ({ pointerId, clientX: x, clientY: y, shiftKey }) => {
    if (!dial.hasPointerCapture(pointerId)) return;
    const step = ((held.y - y + x - held.x) * (1 - least)) / PIXELS_FOR_A_TURN / (shiftKey ? 5 : 1);
    held = { x, y, position: Math.min(Math.max(held.position + step, least), 1) };
    turn(Math.abs(held.position) < 0.03 && !shiftKey ? 0 : held.position);
  };
  dial.ondblclick = () => turn(0);
  input.oninput = () => turn(input.valueAsNumber);
  $("small", dial).textContent = name;
  dial.title = `${title}. Drag it, with Shift for fine steps. Double-click for zero.`;
  dials.set(name, dial);
  holder.append(dial);
}

function refresh() {
  if (!dials.size) {
    for (const [name, { low, high, controller }] of Object.entries(state.knobs.all)) {
      addDial(name, -1, `From ${low} to ${high}, on MIDI CC ${controller}`, $("#dials"));
    }
    addDial("morph", 0, "From this sound to the other", $("#morph-dial"));
  }
  for (const [name, dial] of dials) {
    dial.dataset.learn = `knob/${name} channel=${channel()}`;
    if (!(performance.now() - dial.touched < OWN_MS)) draw(dial, positions()[name] ?? 0);
  }
  const other = state.setup.morphs[home()];
  $("#morph-dial input").disabled = !other;
  $("#morph-name").value = other ?? "";
  $("#morph-name").title = other ?? "";
  $("#morph-name").classList.toggle("busy", state.jobs.some((job) => job.place === `morph ${home()}`));
}

const morph = (verb, source) => ask(verb, (id) => [id, source, `channel=${channel()}`]);
$("#morph-form").onsubmit = (event) => {
  event.preventDefault();
  morph("morph", $("#morph-prompt").value);
  document.activeElement.blur();
};
dropZone($("#morph-file"), (path) => morph(path.endsWith(".timbre") ? "morph/preset" : "morph/like", path));
$("#centre").onclick = () => {
  say("");
  for (const dial of dials.values()) dial.touched = undefined;
  send("knobs", `channel=${channel()}`);
};
$("#channel").addEventListener("change", refresh);
on("knobs setup jobs", refresh);
