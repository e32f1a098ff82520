// Small pieces that the modules share. Users' words only ever go into the page as text.

export const $ = (selector, within = document) => within.querySelector(selector);

export const make = (tag, properties = {}) => Object.assign(document.createElement(tag), properties);

export const copyOf = (template) => $(template).content.firstElementChild.cloneNode(true);

export const tempo = (bpm) => String(Number(bpm.toFixed(2)));

export const factsOf = (item) => [item.bpm && `${tempo(item.bpm)} bpm`, item.key].filter(Boolean).join(" · ");

/** Set a control's value, unless the user is in the middle of changing it. */
export function show(control, value) {
  if (document.activeElement !== control) control.value = value;
}

/** Two layers of bars; the style sheet uncovers the bright one as far as `--played`. */
export function drawWave(holder, peaks = [], step = 1) {
  const bars = [];
  for (let place = 0; place < peaks.length; place += step) {
    const height = Math.max(3, ...peaks.slice(place, place + step));
    bars.push(`M${place + step / 2} ${50 - height / 2}v${height}`);
  }
  const layers = ["dim", "lit"].map((name) => {
    const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
    svg.setAttribute("class", name);
    svg.setAttribute("viewBox", `0 0 ${peaks.length} 100`);
    svg.setAttribute("preserveAspectRatio", "none");
    path.setAttribute("d", bars.join(""));
    path.setAttribute("stroke-width", 0.62 * step);
    svg.append(path);
    return svg;
  });
  holder.replaceChildren(...(peaks.length ? layers : []));
}
