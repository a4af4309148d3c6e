import { get, poll } from "./api.js";
import { Earpiece, PHONE_RATE } from "./audio.js";
import { Call } from "./carrier.js";
import { badge, card, field, fill, h, heading, option, voiceSelect } from "./dom.js";
import { length } from "./format.js";
import { transcript } from "./transcript.js";

const KEYS = [..."123456789*0#"];
const LETTERS = ["", "ABC", "DEF", "GHI", "JKL", "MNO", "PQRS", "TUV", "WXYZ"];
const EXAMPLE_FLOW = "shop";
const EXAMPLE_TEXT = "Thanks for calling. Your balance is $1,204.50, due on March 3.";
const WORDS_EVERY_MS = 120;

export function phoneView(setup) {
  const target = targetFields(setup);
  const words = transcript();
  const state = h("span", badge("Ready"));
  const typed = h("output.typed", { "aria-label": "Keys pressed" });
  const keys = KEYS.map((key, index) =>
    h(
      "button",
      { type: "button", "aria-label": key, onclick: () => press(key) },
      key,
      h("small", LETTERS[index]),
    ),
  );
  const keypad = h("fieldset.keypad", { disabled: true, "aria-label": "Keypad" }, keys);
  const button = h("button.primary.call", "Call");
  let context = null;
  let call = null;

  async function onsubmit(event) {
    event.preventDefault();
    if (call) return call.hangUp();
    context ??= new AudioContext({ sampleRate: PHONE_RATE }); // browsers want a click first
    context.resume();
    setCall(new Call(new Earpiece(context)));
    words.begin();
    words.end(await converse());
    setCall(null);
  }

  /** Resolves to a notice of how the call ended. */
  async function converse() {
    const over = new AbortController();
    const path = `/v1/calls/${call.sid}`;
    const record = () => get(path).catch(() => null); // a call goes on without its captions
    let watching = null;

    function watch() {
      const beganAt = performance.now();
      keypad.disabled = false;
      watching ??= poll(WORDS_EVERY_MS, over.signal, async () => {
        fill(state, badge(`Connected ${length((performance.now() - beganAt) / 1000)}`, "live"));
        const latest = await record();
        if (latest) words.show(latest);
      });
    }

    const notice = await call
      .dial(target.query(), watch)
      .then(noticeOf, (error) => h("p.notice.bad", error.message));
    over.abort();
    await watching;
    const last = watching && (await record());
    if (last) words.show(last);
    return notice;
  }

  function setCall(current) {
    call = current;
    target.element.disabled = Boolean(call);
    keypad.disabled = true;
    button.classList.toggle("danger", Boolean(call));
    fill(button, call ? "Hang up" : "Call");
    fill(state, badge(call ? "Calling…" : "Ended"));
    fill(typed);
  }

  function press(key) {
    if (keypad.disabled) return;
    call.press(key);
    fill(typed, (typed.value + key).slice(-16));
    keys[KEYS.indexOf(key)].animate({ background: ["var(--accent-soft)", "var(--sunken)"] }, 350);
  }

  function onkeydown({ key, repeat, ctrlKey, metaKey }) {
    if (KEYS.includes(key) && !(repeat || ctrlKey || metaKey)) press(key);
  }

  return {
    element: h(
      "div",
      heading("Phone", "Call this bridge as Twilio does, and hear the 8\u00a0kHz stream itself."),
      h(
        "div.phone",
        h("form.card.handset", { onsubmit }, target.element, typed, keypad, button),
        card("What the caller hears", state, words.element),
      ),
    ),
    whileShown: (signal) => addEventListener("keydown", onkeydown, { signal }),
  };
}

/** The choice of what to call, and the webhook's query for it. */
function targetFields({ flows, apps, voices }) {
  const group = (label, kind, names) =>
    names.length > 0 &&
    h("optgroup", { label }, names.map((name) => option(`${kind}=${name}`, `${name} (${kind})`)));
  const select = h(
    "select",
    { onchange: showInputs },
    group("Flows", "flow", Object.keys(flows)),
    group("Apps", "app", apps),
    option("say=", "Some text"),
  );
  const voice = voiceSelect(voices, "Default");
  const text = h("textarea", { rows: 3, required: true }, EXAMPLE_TEXT);
  const inputs = h("div.stack");
  const chosen = () => select.value.split(/=(.*)/s);
  let variables = [];

  function showInputs() {
    const [kind, name] = chosen();
    const names = kind === "flow" ? flows[name] : [];
    variables = names.map((name) => h("input", { name, required: true }));
    fill(
      inputs,
      kind === "say" && field("Text", text),
      variables.map((input) => field(input.name, input)),
    );
  }

  function query() {
    const [kind, name] = chosen();
    return {
      ...Object.fromEntries(variables.map((input) => [input.name, input.value])),
      [kind]: kind === "say" ? text.value : name,
      ...(voice.value && { voice: voice.value }),
    };
  }

  if (EXAMPLE_FLOW in flows) select.value = `flow=${EXAMPLE_FLOW}`;
  showInputs();
  const choices = h("div.pair", field("Dial", select), field("Voice", voice));
  return { element: h("fieldset.stack", choices, inputs), query };
}

function noticeOf({ how, detail }) {
  switch (how) {
    case "transfer":
      return h("p.notice.good", `Transferred to ${detail}. On a real call, Twilio dials it now.`);
    case "apology":
      return h("p.notice.bad", `The call failed. Twilio would now say: “${detail}”`);
    default:
      return h("p.ended", how === "left" ? "You hung up" : "The bridge hung up");
  }
}
