import { get, post } from "./api.js";
import { decodeMulaw, fromBase64 } from "./audio.js";
import { alertBox, card, empty, field, fill, h, heading, svg, voiceSelect } from "./dom.js";
import { count, delay } from "./format.js";

const EXAMPLE =
  "Dr. Lee can see you on March 3 at 2:30pm. The visit is **$84.50**, and your code is 4071.";
const TYPING_MS = 200;
const BARS = 80;

const QUALITIES = {
  Phone: { encoding: "mulaw", decode: async (context, bytes) => decodeMulaw(bytes) },
  Full: { encoding: "wav", decode: (context, bytes) => context.decodeAudioData(bytes.buffer) },
};

export function voicesView({ voices }) {
  const text = h("textarea", { rows: 5, "aria-label": "Your text", oninput: readSoon }, EXAMPLE);
  const readAs = voiceSelect(voices, "Default");
  const reading = h("div");
  const size = h("span.hint");
  const speaker = loudspeaker();
  let timer;
  let latest;

  function readSoon() {
    clearTimeout(timer);
    timer = setTimeout(read, TYPING_MS);
  }

  async function read() {
    const asked = (latest = post("/console/reading", { text: text.value, voice: readAs.value }));
    const segments = await asked.catch((error) => error);
    if (asked !== latest) return;
    if (segments instanceof Error) {
      fill(size);
      fill(reading, fill(alertBox(), segments.message));
      return;
    }
    const characters = segments.reduce((sum, segment) => sum + (segment.text?.length ?? 0), 0);
    fill(size, `${count(characters)} characters`);
    fill(
      reading,
      segments.length
        ? h("ol.sentences", segments.map(segmentItem))
        : empty("Nothing to say", "Try an amount, a date, a code or some Markdown."),
    );
  }

  readAs.onchange = read;
  return {
    element: h(
      "div",
      heading("Voices", "See how your text will be read, and compare voices on it."),
      h(
        "div.stack.roomy",
        h(
          "div.halves",
          card("Your text", h("div.read-as", field("Voice", readAs)), text),
          card("What the engine gets", size, reading),
        ),
        card(
          "Listen",
          h("span.hint", "Phone is 8 kHz mu-law. A hosted engine bills each new rendering."),
          h("ul.voices", voices.map((voice) => voiceRow(voice, text, speaker))),
        ),
      ),
    ),
    whileShown(signal) {
      read();
      signal.onabort = speaker.stop;
    },
  };
}

function segmentItem({ text, pause_s: pauseS }) {
  return text ? h("li", text) : h("li.pause", `Pause of ${delay(pauseS)}`);
}

function voiceRow({ name, engine, locale }, text, speaker) {
  const result = h("div.result", { role: "status" });

  async function listen(button, { encoding, decode }) {
    const wasOn = button.ariaPressed === "true";
    speaker.stop();
    if (wasOn) return;
    const turn = speaker.take(() => (button.ariaPressed = "false"));
    button.ariaPressed = "true";
    fill(result, h("span.hint", "Rendering…"));
    try {
      const beganAt = performance.now();
      const body = { text: text.value, voice: name, response_format: { encoding } };
      const { audio } = await post("/v1/tts", body);
      const took = delay((performance.now() - beganAt) / 1000);
      const buffer = await decode(turn.context, fromBase64(audio));
      const facts = `${buffer.duration.toFixed(1)} s, ready in ${took}`;
      const { engines } = await get("/console/status");
      const down = engines.some((each) => each.name === engine && each.problem);
      const caveat = `${engine} is set aside, so this may be the fallback voice`;
      fill(result, waveform(buffer), down ? h("span.problem", caveat) : h("span.hint", facts));
      turn.play(buffer);
    } catch (error) {
      fill(result, h("span.problem", error.message));
      turn.end();
    }
  }

  const buttons = Object.entries(QUALITIES).map(([label, quality]) =>
    h(
      "button.play",
      {
        "aria-label": `${name} at ${label.toLowerCase()} quality`,
        "aria-pressed": "false",
        onclick: ({ currentTarget }) => listen(currentTarget, quality),
      },
      label,
    ),
  );
  const title = h("div", h("strong", name), h("small", `${engine} · ${locale}`));
  return h("li", title, result, h("div.buttons", buttons));
}

/** Plays one clip at a time. A turn that has ended plays nothing, however late its clip comes. */
function loudspeaker() {
  let context = null;
  let current = new AbortController();

  function take(onEnded) {
    context ??= new AudioContext();
    const turn = (current = new AbortController());
    const end = () => turn.abort();
    turn.signal.addEventListener("abort", onEnded);

    function play(buffer) {
      if (turn.signal.aborted) return;
      const source = new AudioBufferSourceNode(context, { buffer });
      source.connect(context.destination);
      source.onended = end;
      source.start();
      turn.signal.addEventListener("abort", () => source.stop());
    }

    return { context, play, end };
  }

  return { take, stop: () => current.abort() };
}

function waveform(buffer) {
  const samples = buffer.getChannelData(0);
  const step = samples.length / BARS;
  const bars = Array.from({ length: BARS }, (_, bar) => {
    const part = samples.subarray(bar * step, (bar + 1) * step);
    const peak = part.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0.03);
    return `M${bar + 0.5} ${-peak}V${peak}`;
  });
  return svg(
    "svg",
    { viewBox: `0 -1 ${BARS} 2`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path", { d: bars.join("") }),
  );
}
