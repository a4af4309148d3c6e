import { get, poll } from "./api.js";
import { callList } from "./calls.js";
import { firstAudioChart, percentile } from "./chart.js";
import { alertBox, badge, card, fill, h, heading, whenChanged } from "./dom.js";
import { count, delay } from "./format.js";

const EVERY_MS = 2000;

export function liveView() {
  const problem = alertBox();
  const scope = h("span.hint");
  const tiles = h("dl.tiles");
  const chart = h("div");
  const engines = h("ul.engines");
  const calls = callList();
  const showTiles = whenChanged((status) => fill(tiles, tilesOf(status)));
  const showChart = whenChanged((points) => fill(chart, firstAudioChart(points)));
  const showEngines = whenChanged((list) => fill(engines, list.map(engineItem)));

  async function refresh() {
    try {
      const { now, ...status } = await get("/console/status");
      fill(scope, `Figures since it started. Its id is ${status.instance}.`);
      showTiles(status);
      showChart(status.first_audio);
      showEngines(status.engines);
      await calls.refresh(now);
      fill(problem);
    } catch (error) {
      const message = `These figures are out of date. ${error.message}`;
      if (problem.textContent !== message) fill(problem, message);
    }
  }

  return {
    element: h(
      "div",
      heading("Live", "How the line is doing, and what happened on each call."),
      h(
        "div.stack.roomy",
        problem,
        h("div.stack", h("p.scope", h("strong", "This instance only"), scope), tiles),
        h(
          "div.health",
          card("Time to first audio", h("span.hint", "Oldest to newest"), chart),
          card("Engines", h("span.hint", "Slots in use"), engines),
        ),
        calls.element,
      ),
    ),
    whileShown: (signal) => poll(EVERY_MS, signal, refresh),
  };
}

function tilesOf({ billed, saved, gaps, failovers, refusal, first_audio: points, ...status }) {
  const tile = (label, value, note) =>
    h("div.card", h("dt", label), h("dd.figure", value), h("dd.hint", note));
  const room = `of ${count(status.max_calls)} at most`;
  const share = saved && Math.round((100 * saved) / (saved + billed));
  return [
    tile(
      "Live calls",
      count(status.live_calls),
      refusal ? badge(`Refusing calls: ${refusal}`, "bad") : room,
    ),
    points.length
      ? tile(
          "First audio, median",
          delay(percentile(points, 50)),
          `95% within ${delay(percentile(points, 95))}`,
        )
      : tile("First audio, median", "–", "Nothing said yet"),
    tile("Characters billed", count(billed), `${count(saved)} saved (${share}%)`),
    tile("Gaps heard", count(gaps), `Failovers: ${count(failovers)}`),
  ];
}

function engineItem({ name, problem, keys }) {
  const state = problem
    ? badge("Set aside", "bad")
    : keys.some((key) => key.problem)
      ? badge("Key trouble", "warn")
      : badge("In service", "good");
  return h(
    "li",
    h("div.spread", h("strong", name), state),
    problem && h("p.problem", problem),
    keys.map(keyRow),
  );
}

function keyRow({ label, problem, slots, slots_in_use: inUse }) {
  const use = [
    h("progress", { max: slots || 1, value: inUse, "aria-label": `Slots of ${label}` }),
    h("span", `${inUse} of ${slots}`),
  ];
  return h("div.key", h("span", label), problem ? h("span.problem", problem) : use);
}
