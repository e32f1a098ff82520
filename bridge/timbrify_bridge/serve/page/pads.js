// The eight pads, and the editor of the one that is selected.

import { ask, on, say, send, state } from "./link.js";
import { $, copyOf, drawWave, factsOf, show } from "./parts.js";

const WORDS = { empty: "generate", busy: "working", ready: "", starting: "next bar", playing: "playing", stopping: "stopping" };
export let selected = 1;

const pads = Array.from({ length: 8 }, (_, index) => {
  const [pad, number] = [copyOf("#pad"), index + 1];
  const [face, fader] = [$(".face", pad), $("input", pad)];
  $("b", pad).textContent = number;
  face.dataset.learn = `pad/${number}/toggle`;
  face.onclick = () => {
    select(number);
    if (state.pads[index].audio) send(`pad/${number}/toggle`);
    else if (pad.dataset.state === "empty") ask(`pad/${number}/generate`);
  };
  fader.ariaLabel = `Volume of pad ${number}`;
  fader.dataset.learn = `pad/${number}/volume`;
  fader.oninput = () => send(`pad/${number}/volume`, Number(fader.value));
  $(".edit", pad).onclick = () => select(number);
  return pad;
});

function select(number) {
  selected = number;
  document.activeElement.closest("#editor") && document.activeElement.blur();
  refreshEditor();
}

let edited;
function refreshEditor() {
  const slot = state.pads[selected - 1];
  pads.forEach((pad, index) => pad.classList.toggle("selected", index + 1 === selected));
  $("#editor").style.setProperty("--hue", getComputedStyle(pads[selected - 1]).getPropertyValue("--hue"));
  $("#pad-number").value = selected;
  for (const button of $("#pad-actions").querySelectorAll("button")) button.disabled = !slot.audio;
  const now = JSON.stringify([selected, slot.prompt, slot.bars]);
  if (now === edited) return; // What is being typed outlives another pad's news.
  edited = now;
  show($("#pad-prompt"), slot.prompt);
  show($("#pad-bars"), slot.bars ?? 0);
}

on("pads", () => {
  state.pads.forEach(({ prompt, audio, volume }, index) => {
    const pad = pads[index];
    $(".words", pad).textContent = audio?.title ?? prompt;
    $(".facts", pad).textContent = audio ? factsOf(audio) + (audio.kept ? " ★" : "") : "";
    show($("input", pad), volume);
    if (pad.dataset.path !== String(audio?.path)) drawWave($(".wave", pad), audio?.peaks, 3);
    pad.dataset.path = audio?.path;
  });
  refreshEditor();
});

on("pulse pads jobs", () => {
  const { pads: states, origins, beat } = state.pulse;
  pads.forEach((pad, index) => {
    const { audio } = state.pads[index];
    const working = state.jobs.some((job) => job.place === `pad ${index + 1}`);
    const beats = audio ? Math.round((audio.duration_s * audio.bpm) / 60) : 1;
    const laps = ["playing", "stopping"].includes(states[index]) ? (beat - origins[index]) / beats : 0;
    pad.dataset.state = states[index];
    pad.classList.toggle("working", working);
    pad.style.setProperty("--played", laps - Math.floor(laps));
    $(".state", pad).textContent = WORDS[working ? "busy" : states[index]];
  });
});

$("#pads").append(...pads);
$("#pad-form").onsubmit = (event) => {
  event.preventDefault();
  ask(`pad/${selected}/generate`, (id) => [$("#pad-prompt").value, `bars=${$("#pad-bars").value}`, `id=${id}`]);
  document.activeElement.blur();
};
for (const button of $("#pad-actions").querySelectorAll("button")) {
  const [verb, ...values] = button.dataset.pad.split(" ");
  button.dataset.learn = `pad/N/${button.dataset.pad}`;
  button.onclick = async () => {
    const path = await ask(`pad/${selected}/${verb}`, (id) => [...values, `id=${id}`]);
    if (path && verb === "keep") say(`Kept as ${path}`);
  };
}
