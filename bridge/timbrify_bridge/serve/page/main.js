// The transport, the lamps, MIDI learn and the status line.

import { pedal } from "./keyboard.js";
import "./knobs.js";
import { ask, connect, on, say, send, state } from "./link.js";
import { selected } from "./pads.js";
import { $, make, show, tempo } from "./parts.js";
import "./speaker.js";
import { hush } from "./takes.js";

const TONICS = ["C", "Db", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B"];
const METER_DB = 48;
const told = new Set();

function choose(menu, value) {
  if (![...menu.options].some((option) => option.value === value)) menu.add(new Option(value));
  menu.value = value;
}

on("setup", () => {
  const { bpm, meter, key, capturing, devices, problems } = state.setup;
  show($("#bpm"), tempo(bpm));
  choose($("#meter"), meter.join("/"));
  choose($("#key"), key ?? "");
  $("#beats").replaceChildren(...Array.from({ length: Math.min(meter[0], 8) }, () => make("i")));
  $("#capture").ariaPressed = capturing;
  for (const [lamp, name, without] of [["#midi-lamp", devices.midi, "No MIDI input"], ["#audio-lamp", devices.audio, "This page plays the sound"]]) {
    $(lamp).classList.toggle("on", Boolean(name));
    $(lamp).title = name ?? without;
  }
  const fresh = problems.filter((problem) => !told.has(problem) && told.add(problem));
  if (fresh.length) say(fresh.join(" "), "notice");
});

on("pulse setup", () => {
  const { beat, rolling, clocked, peak } = state.pulse;
  const [count, unit] = state.setup.meter;
  const pulses = Math.max(0, Math.floor((beat * unit) / 4));
  $("#position").value = `${Math.floor(pulses / count) + 1}.${(pulses % count) + 1}`;
  [...$("#beats").children].forEach((lamp, index) => lamp.classList.toggle("on", rolling && index === pulses % count));
  $("#play").ariaPressed = rolling;
  $("#bpm").disabled = clocked;
  $("#sync").textContent = clocked ? "MIDI clock" : state.setup.inForce ? "bpm" : "bpm · free";
  $("#level").style.setProperty("--level", Math.max(0, 1 + (20 * Math.log10(peak)) / METER_DB));
});

on("jobs", () => {
  const [job, ...others] = state.jobs;
  $("#job").hidden = !job;
  if (!job) return;
  $("#job-words").textContent = `${job.title}: ${job.stage.toLowerCase()}${others.length ? ` (${others.length} more)` : ""}`;
  job.share ? ($("#job-share").value = job.share) : $("#job-share").removeAttribute("value");
  $("#job-cancel").hidden = job.id === "start";
  $("#job-cancel").onclick = () => send("cancel", job.id);
});

on("message", (text, kind) => Object.assign($("#message"), { textContent: text, title: text, className: kind }));
on("link", (up) => {
  document.body.classList.toggle("unlinked", !up);
  say(up ? "" : "The server is not answering. Start `timbrify serve` again, and this page will find it.", up ? "" : "error");
});

for (const mode of ["minor", "major"]) for (const tonic of TONICS) $("#key").add(new Option(`${tonic} ${mode}`));
$("#key").onchange = ({ target }) => send("key", target.value);
$("#meter").onchange = ({ target }) => send("meter", ...target.value.split("/"));
$("#bpm").onchange = async ({ target }) => {
  await ask("tempo", (id) => [Number(target.value), `id=${id}`]);
  target.value ||= tempo(state.setup.bpm);
};
$("#play").onclick = () => send(state.pulse.rolling ? "pause" : "play");
for (const verb of ["stop", "panic"]) {
  $(`#${verb}`).onclick = () => {
    hush();
    pedal(false);
    send(verb);
  };
}
$("#capture").onclick = () => {
  if (state.setup.capturing) return send("capture/stop");
  ask("capture", (id) => [id]);
  say("Armed. Play the clip in your DAW, or play here, and then stop.");
};

// While learning, a touch on a control chooses it and does nothing else.
let learningId = null;
function learn(isOn) {
  $("#learn").ariaPressed = document.body.classList.toggle("learning", isOn);
  if (learningId) send("cancel", learningId);
  learningId = null;
}
$("#learn").onclick = () => {
  learn(!document.body.classList.contains("learning"));
  say($("#learn").ariaPressed === "true" ? "Touch the control to map." : "");
};
addEventListener("click", async (event) => {
  const message = event.target.closest(".learning [data-learn]")?.dataset.learn.replace("/N/", `/${selected}/`);
  if (!message) return;
  event.preventDefault();
  event.stopPropagation();
  const answer = ask("learn", (id) => [`/timbrify/${message}`, `id=${(learningId = id)}`]);
  say("Now press a key or turn a knob on your controller.");
  const control = await answer;
  if (control === null) return;
  learningId = null;
  learn(false);
  say(`${control} now works ${message}.`);
}, true);

connect();
