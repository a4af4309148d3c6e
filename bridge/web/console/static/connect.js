import { sleep } from "./api.js";
import { card, field, fill, h, heading, option, voiceSelect } from "./dom.js";

const MASK = "•".repeat(16);

export function connectView(setup) {
  const origin = setup.public_url || location.origin;
  const url = (path, query) => {
    const search = String(new URLSearchParams(query.filter(([, value]) => value)));
    return origin + path + (search && `?${search}`);
  };
  return {
    element: h(
      "div",
      heading("Connect", "Put this bridge on a Vapi assistant or a Twilio number."),
      h(
        "div.stack.roomy",
        !setup.public_url &&
          warning("BRIDGE_PUBLIC_URL", [
            "Until it is, the URLs below use this page’s address. Set it to the https:// origin ",
            "at which Vapi and Twilio reach the bridge.",
          ]),
        h("div.halves", vapiCard(setup, url), twilioCard(setup, url)),
      ),
    ),
  };
}

function vapiCard({ voices, token }, url) {
  const voice = voiceSelect(voices, "Default");

  function assistant(secret) {
    const server = {
      url: url("/v1/tts/integrations/vapi", [["voice", voice.value]]),
      headers: { "x-api-key": secret },
    };
    return JSON.stringify({ voice: { provider: "custom-voice", server } }, null, 2);
  }

  return snippetCard("Vapi", {
    advice: "Merge this into your assistant. The copy has the token, which can only synthesize.",
    fields: [field("Voice", voice)],
    shown: () => assistant(MASK),
    copied: () => assistant(token),
  });
}

function twilioCard({ flows, apps, voices, checks_signatures: checksSignatures }, url) {
  const simplestFirst = Object.entries(flows).sort(([, a], [, b]) => a.length - b.length);
  const targets = [
    ...simplestFirst.map(([name, variables]) => [
      `${name} (flow)`,
      [["flow", name], ...variables.map((variable) => [variable, variable.toUpperCase()])],
    ]),
    ...apps.map((name) => [`${name} (app)`, [["app", name]]]),
    ["Some text", [["say", "Thanks for calling"]]],
  ];
  const target = h("select", targets.map(([label], index) => option(index, label)));
  const voice = voiceSelect(voices, "Default");
  const query = () => [...targets[target.value][1], ["voice", voice.value]];
  const webhook = () => url("/twilio/voice", query());
  return snippetCard("Twilio", {
    advice: "In your number’s settings, set “A call comes in” to this webhook, by HTTP POST.",
    fields: [field("Answer with", target), field("Voice", voice)],
    shown: webhook,
    copied: webhook,
    note: !checksSignatures && warning("TWILIO_AUTH_TOKEN", "Until it is, Twilio is refused."),
  });
}

function snippetCard(title, { advice, fields, shown, copied, note }) {
  const snippet = h("pre", shown());
  const button = h("button.primary", { onclick, "aria-live": "polite" }, "Copy");

  async function onclick() {
    try {
      await navigator.clipboard.writeText(copied());
      fill(button, "Copied");
    } catch {
      // Browsers keep the clipboard from a page served over plain HTTP.
      getSelection().selectAllChildren(fill(snippet, copied()));
      fill(button, "Selected: copy it now");
    }
    await sleep(2500);
    fill(button, "Copy");
  }

  const choices = h("div.pair", { onchange: () => fill(snippet, shown()) }, fields);
  return card(title, button, h("div.stack", h("p.muted", advice), choices, snippet, note));
}

function warning(setting, consequence) {
  return h("p.notice.warn", h("code", setting), " is not set. ", consequence);
}
