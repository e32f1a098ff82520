// The history: audition a take, drag it out, download it, keep it or put it on a pad.

import { ask, fileUrl, on, say, state } from "./link.js";
import { selected } from "./pads.js";
import { $, copyOf, drawWave, factsOf } from "./parts.js";

const player = new Audio();
let rows = new Map();
let heard = null;

export function hush() {
  player.pause();
  heard?.classList.remove("heard");
  heard?.style.removeProperty("--played");
  heard = null;
}

function audition(row, item, loops) {
  const again = row === heard;
  hush();
  if (again) return;
  heard = row;
  row.classList.add("heard");
  Object.assign(player, { src: fileUrl(item.path), loop: loops });
  player.play().catch((error) => error.name === "AbortError" || say(`${item.path} cannot be played. It may have been moved.`, "error"));
}

function rowFor(item) {
  const row = copyOf("#take");
  const midi = item.others.find((other) => other.endsWith(".mid"));
  const loops = item.others.some((other) => other.endsWith(".take"));
  $("b", row).textContent = $("b", row).title = item.title;
  $(".facts", row).textContent = [factsOf(item), `${item.duration_s.toFixed(1)} s`].filter(Boolean).join(" · ");
  drawWave($(".wave", row), item.peaks, 2);
  $(".audition", row).ariaLabel = `Audition ${item.title}`;
  $(".audition", row).onclick = () => audition(row, item, loops);
  $(".wav", row).href = fileUrl(item.path);
  midi ? ($(".mid", row).href = fileUrl(midi)) : $(".mid", row).remove();
  $(".to-pad", row).hidden = !loops;
  $(".to-pad", row).onclick = () => ask(`pad/${selected}/load`, (id) => [item.path, `id=${id}`]);
  Object.assign($(".keep", row), { disabled: item.kept, textContent: item.kept ? "★ Kept" : "Keep" });
  $(".keep", row).onclick = () => ask("keep", (id) => [item.path, `id=${id}`]);
  row.ondragstart = ({ target, dataTransfer }) => {
    const [path, type] = target.matches(".mid") ? [midi, "audio/midi"] : [item.path, "audio/wav"];
    const url = new URL(fileUrl(path), location);
    dataTransfer.setData("DownloadURL", `${type}:${path.split("/").pop()}:${url}`);
    dataTransfer.setData("text/uri-list", url);
  };
  return row;
}

player.onended = hush;
player.ontimeupdate = () => heard?.style.setProperty("--played", player.currentTime / player.duration || 0);
on("takes", () => {
  rows = new Map(state.takes.map((item) => [item.path, rows.get(item.path) ?? rowFor(item)]));
  $("#takes").replaceChildren(...rows.values());
  if (!heard?.isConnected) hush();
});
