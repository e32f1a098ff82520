// The keys and wheels: by mouse, by any number of fingers, or from the computer's keys.

import { send } from "./link.js";
import { $, make } from "./parts.js";
import { channel } from "./sounds.js";

const ROW = [..."AWSEDFTGYHUJKOLP"].map((letter) => `Key${letter}`);
const BLACK = [1, 3, 6, 8, 10];
const OCTAVE_PX = 230;
const keys = $("#keys");
const held = new Map(); // By finger or computer key: the note and channel that it holds.
let home = 60; // The note of the computer's A, about which the keys are laid out.

const control = (number, value) => send("midi", 0xaf + channel(), number, value);
const keyOf = (note) => $(`[data-note="${note}"]`, keys);

function press(holder, note, velocity) {
  if (held.get(holder)?.note === note) return;
  lift(holder);
  held.set(holder, { note, channel: channel() });
  send("note", note, velocity, channel());
  keyOf(note)?.classList.add("down");
}

function lift(holder) {
  const { note, channel: number } = held.get(holder) ?? {};
  if (!held.delete(holder)) return;
  send("note", note, 0, number);
  keyOf(note)?.classList.remove("down");
}

/** Nearer the front of a key is louder. */
function touch({ pointerId, clientX, clientY }) {
  const key = document.elementFromPoint(clientX, clientY)?.closest("[data-note]");
  if (!key) return lift(pointerId);
  const { top, height } = key.getBoundingClientRect();
  press(pointerId, Number(key.dataset.note), Math.min(127, Math.round(45 + (82 * (clientY - top)) / height)));
}

function layOut() {
  const octaves = Math.min(5, Math.max(1, Math.floor(keys.clientWidth / OCTAVE_PX)));
  const lowest = Math.min(Math.max(home - 12 * Math.floor(octaves / 2), 0), 120 - 12 * octaves);
  keys.style.setProperty("--whites", 7 * octaves + 1);
  keys.replaceChildren(...Array.from({ length: 12 * octaves + 1 }, (_, step) => {
    const note = lowest + step;
    const key = make("span", { className: BLACK.includes(note % 12) ? "black" : "white" });
    key.dataset.note = note;
    key.textContent = note % 12 ? "" : `C${note / 12 - 1}`;
    return key;
  }));
}

function shift(octaves) {
  home = Math.min(Math.max(home + 12 * octaves, 12), 108);
  layOut();
}

export function pedal(down) {
  $("#sustain").ariaPressed = down;
  control(64, down ? 127 : 0);
}

keys.onpointerdown = (event) => {
  keys.setPointerCapture(event.pointerId);
  touch(event);
};
keys.onpointermove = (event) => keys.hasPointerCapture(event.pointerId) && touch(event);
keys.onlostpointercapture = ({ pointerId }) => lift(pointerId);
keys.oncontextmenu = (event) => event.preventDefault();
addEventListener("keydown", ({ code, target, repeat, ctrlKey, metaKey, altKey }) => {
  if (repeat || ctrlKey || metaKey || altKey || target.matches("input:not([type=range], [type=file])")) return;
  if (ROW.includes(code)) press(code, home + ROW.indexOf(code), 96);
  if (code === "KeyZ" || code === "KeyX") shift(code === "KeyZ" ? -1 : 1);
});
addEventListener("keyup", ({ code }) => lift(code));
addEventListener("blur", () => [...held.keys()].forEach(lift));
new ResizeObserver(layOut).observe(keys);

const bend = $("#bend");
bend.oninput = () => send("midi", 0xdf + channel(), bend.value & 127, bend.value >> 7);
bend.onchange = () => {
  bend.value = 8192;
  bend.oninput();
};
$("#modulation").oninput = ({ target }) => control(1, Number(target.value));
$("#sustain").onclick = ({ target }) => pedal(target.ariaPressed !== "true");
$("#channel").addEventListener("focus", () => $("#sustain").ariaPressed === "true" && pedal(false));
$("#lower").onclick = () => shift(-1);
$("#higher").onclick = () => shift(1);
