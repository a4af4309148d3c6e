// What the caller has heard and pressed, with the words lighting up as they are played.

import { empty, fill, h, whenChanged } from "./dom.js";
import { delay, SOURCES } from "./format.js";

export function transcript() {
  const past = h("div.lines", { role: "log" });
  const present = h("div.lines");
  const closing = h("div.lines", { role: "status" });
  const idle = empty("No call yet", "Press Call. The words light up here as you hear them.");
  const element = h("div.transcript", { tabindex: 0 }, idle, past, present, closing);
  const follow = () => (element.scrollTop = element.scrollHeight);
  const shown = new Set();

  const show = whenChanged(({ timeline, speaking }) => {
    // Lines are only added: a screen reader says each once, and a long call's record drops some.
    for (const [id, line] of linesOf(timeline)) {
      if (!shown.has(id)) past.append(line);
      shown.add(id);
    }
    fill(present, speaking?.words.length > 0 && spoken(speaking));
    follow();
  });

  function begin() {
    idle.remove();
    shown.clear();
    [past, present, closing].forEach((part) => fill(part));
  }

  function end(notice) {
    fill(present);
    fill(closing, notice);
    follow();
  }

  return { element, begin, show, end };
}

function* linesOf(timeline) {
  let firstAudio = null;
  for (const entry of timeline) {
    const { at_s, event, step, key, seconds } = entry;
    const line = event === "said" ? said(entry, firstAudio) : aside(entry);
    if (line) yield [[at_s, event, step, key, seconds].join(), line];
    if (event === "first_audio") firstAudio = entry;
    if (event === "said") firstAudio = null;
  }
}

function said(entry, firstAudio) {
  if (entry.interrupted && !entry.seconds) return null; // skipped before any of it was played
  const notes = [
    firstAudio && `${SOURCES[firstAudio.detail]}, first audio in ${delay(firstAudio.seconds)}`,
    entry.interrupted && "interrupted",
  ];
  return h("div.said", h("p", wordsOf(entry)), h("small", notes.filter(Boolean).join(" · ")));
}

/** What was said, with the part that the caller never heard set apart. */
export function wordsOf({ text, heard = "", interrupted }) {
  if (text === undefined) return h("em.muted", "Words not kept");
  if (!interrupted) return heard || text;
  const whole = text.split(/\s+/).join(" ");
  return [heard, h("span.unheard", whole.startsWith(heard) ? whole.slice(heard.length) : " …")];
}

function spoken({ words, words_heard: heard }) {
  const state = (index) => (index < heard ? "heard" : index === heard ? "now" : "unheard");
  const spans = words.map((word, index) => [h(`span.${state(index)}`, word), " "]);
  return h("div.said.speaking", h("p", spans));
}

function aside({ event, key, detail }) {
  switch (event) {
    case "key":
      return h("div.pressed", key ? ["You pressed ", h("kbd", key)] : "You entered a secret");
    case "wrong_key":
      return h("div.pressed", "That key is not on the menu");
    case "silence":
    case "no_entry":
      return h("div.pressed", "No answer in time");
    case "played":
      return h("div.said", h("p", h("em.muted", "A recording")));
    case "error":
      return h("p.notice.warn", detail);
  }
}
