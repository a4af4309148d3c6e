// Time to first audio, a dot for each utterance. The scale is logarithmic, because a cache hit
// and an engine's answer are a hundred times apart.

import { empty, h, svg } from "./dom.js";
import { delay, SOURCES, timeOfDay } from "./format.js";

const GRID_S = [0.001, 0.01, 0.1, 1, 10];

export function percentile(points, rank) {
  const sorted = points.map((point) => point.seconds).sort((a, b) => a - b);
  return sorted[Math.ceil((rank / 100) * sorted.length) - 1];
}

export function firstAudioChart(points) {
  if (!points.length) return empty("Nothing said yet", "Each utterance adds a dot here.");
  const grid = GRID_S.map((seconds) => [
    svg("line", { x1: 0, x2: "100%", y1: heightOf(seconds), y2: heightOf(seconds) }),
    svg("text", { x: -8, y: heightOf(seconds) }, delay(seconds)),
  ]);
  const spacing = 100 / points.length;
  const dots = points.map(({ at, seconds, entrance, source }, index) =>
    svg(
      "circle",
      { class: source, r: 4, cx: `${(index + 0.5) * spacing}%`, cy: heightOf(seconds) },
      svg("title", `${delay(seconds)} · ${SOURCES[source]} · ${entrance} · ${timeOfDay(at)}`),
    ),
  );
  const summary = `${points.length} utterances, with a median of ${delay(percentile(points, 50))}`;
  const times = [points[0], points.at(-1)].map(({ at }) => h("span", timeOfDay(at)));
  const legend = Object.entries(SOURCES).map(([source, label]) => h(`li.${source}`, label));
  return h(
    "figure.chart",
    svg("svg", { role: "img", "aria-label": summary }, grid, dots),
    h("div.spread.hint", times),
    h("ul.legend", legend),
  );
}

function heightOf(seconds) {
  const [least, most] = [GRID_S[0], GRID_S.at(-1)];
  const clamped = Math.min(Math.max(seconds, least), most);
  return `${(100 * Math.log(most / clamped)) / Math.log(most / least)}%`;
}
