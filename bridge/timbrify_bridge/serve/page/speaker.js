// When the server has no sound card, it sends its live sound here.

import { on, state } from "./link.js";

const CUSHION_S = 0.08;
const MOST_AHEAD_S = 0.4;
let context;
let nextS = 0;

// A browser makes sound only after the user has touched the page.
for (const type of ["pointerdown", "pointerup", "keydown"]) {
  addEventListener(type, () => {
    if (!state.setup || state.setup.devices.audio) return;
    context ??= new AudioContext({ sampleRate: state.setup.devices.sample_rate });
    context.resume();
  }, true);
}

on("sound", (samples) => {
  if (context?.state !== "running" || nextS > context.currentTime + MOST_AHEAD_S) return;
  const buffer = context.createBuffer(2, samples.length / 2, context.sampleRate);
  for (const side of [0, 1]) {
    buffer.getChannelData(side).forEach((_, n, out) => (out[n] = samples[2 * n + side] / 32768));
  }
  if (nextS < context.currentTime) nextS = context.currentTime + CUSHION_S;
  const source = new AudioBufferSourceNode(context, { buffer });
  source.connect(context.destination);
  source.start(nextS);
  nextS += buffer.duration;
});
