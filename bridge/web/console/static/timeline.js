// A call's events, in words.

import { h } from "./dom.js";
import { delay, SOURCES } from "./format.js";
import { wordsOf } from "./transcript.js";

const ENDINGS = {
  hangup: "The bridge hung up",
  transfer: "Transferred",
  failed: "The call could not go on",
  left: "The caller hung up",
  lost: "The stream broke",
  handover: "Handed over to another instance",
};

export function timeline(events) {
  return h(
    "ol.timeline",
    events.map((entry) => {
      const [label, detail, tone = "plain"] = describe(entry);
      const time = h("time", `${entry.at_s.toFixed(1)} s`);
      return h(`li.${tone}`, time, h("strong", label), h("span", detail));
    }),
  );
}

function describe(entry) {
  const { event, step, key, detail, seconds, interrupted } = entry;
  switch (event) {
    case "step":
      return ["Step", h("code", step)];
    case "first_audio":
      return ["First audio", `${delay(seconds)} · ${SOURCES[detail]}`];
    case "said":
      return [interrupted ? "Interrupted" : "Heard", wordsOf(entry), "good"];
    case "played":
      return [interrupted ? "Interrupted" : "Heard", `A recording, for ${delay(seconds)}`, "good"];
    case "key":
      return ["Pressed", [key ? h("kbd", key) : "A secret", detail && ` for ${detail}`], "good"];
    case "wrong_key":
    case "silence":
    case "no_entry":
      return [inWords(event), step ?? detail];
    case "gap":
      return ["Gap", `${delay(seconds)} of silence in mid-speech`, "warn"];
    case "failover":
      return ["Failover", `${detail} stepped in`, "warn"];
    case "error":
      return ["Error", detail, "bad"];
    case "ended":
      return ["Ended", ENDINGS[detail] ?? detail];
    default:
      return [inWords(event), detail];
  }
}

const inWords = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
