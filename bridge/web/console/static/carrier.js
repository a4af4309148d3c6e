// Twilio's part in a call: it asks the webhook, obeys the TwiML, and carries the media stream.

import { postForm, sleep } from "./api.js";
import { fromBase64, PHONE_RATE } from "./audio.js";

const CALLER = "client:console";
const HUNG_UP = { how: "left" };

export class Call {
  sid = newSid("CA");
  #accountSid = newSid("AC");
  #earpiece;
  #stream = null;
  #hungUp = false;

  constructor(earpiece) {
    this.#earpiece = earpiece;
  }

  /** Resolves to how the call ended: `left`, `hangup`, `transfer` or `apology`, with a `detail`. */
  async dial(query, onConnected) {
    let verbs = await this.#ask(`/twilio/voice?${new URLSearchParams(query)}`, "ringing");
    while (verbs.length && !this.#hungUp) {
      const verb = verbs.shift();
      switch (verb.tagName) {
        case "Connect":
          await this.#carry(verb.querySelector("Stream"), onConnected);
          verbs = await this.#ask(
            onThisOrigin(verb.getAttribute("action")),
            this.#hungUp ? "completed" : "in-progress",
          );
          break;
        case "Redirect":
          verbs = await this.#ask(onThisOrigin(verb.textContent), "in-progress");
          break;
        case "Pause":
          await sleep(verb.getAttribute("length") * 1000);
          break;
        case "Dial":
          return { how: "transfer", detail: verb.textContent };
        case "Say":
          return { how: "apology", detail: verb.textContent };
        case "Hangup":
          return { how: "hangup" };
      }
    }
    return this.#hungUp ? HUNG_UP : { how: "hangup" };
  }

  press(digit) {
    this.#stream?.send("dtmf", { track: "inbound_track", digit });
  }

  hangUp() {
    this.#hungUp = true;
    this.#stream?.send("stop", { accountSid: this.#accountSid, callSid: this.sid });
    this.#stream?.close();
    this.#earpiece.clear();
  }

  async #ask(path, status) {
    const response = await postForm(path, {
      AccountSid: this.#accountSid,
      CallSid: this.sid,
      CallStatus: status,
      Direction: "inbound",
      From: CALLER,
    });
    const twiml = new DOMParser().parseFromString(await response.text(), "text/xml");
    return [...twiml.documentElement.children];
  }

  /** Resolves when the stream has closed. */
  #carry(noun, onConnected) {
    const origin = location.origin.replace("http", "ws");
    const socket = new WebSocket(origin + onThisOrigin(noun.getAttribute("url")));
    const streamSid = newSid("MZ");
    let sequence = 0;

    function send(event, body) {
      if (socket.readyState !== WebSocket.OPEN) return;
      const sequenceNumber = String(++sequence);
      socket.send(JSON.stringify({ event, sequenceNumber, streamSid, [event]: body }));
    }

    socket.onopen = () => {
      socket.send(JSON.stringify({ event: "connected", protocol: "Call", version: "1.0.0" }));
      send("start", {
        accountSid: this.#accountSid,
        streamSid,
        callSid: this.sid,
        tracks: ["inbound"],
        mediaFormat: { encoding: "audio/x-mulaw", sampleRate: PHONE_RATE, channels: 1 },
        customParameters: parametersOf(noun),
      });
      onConnected();
    };
    socket.onmessage = ({ data }) => {
      const { event, media, mark } = JSON.parse(data);
      if (event === "media") this.#earpiece.play(fromBase64(media.payload));
      else if (event === "mark") this.#earpiece.afterQueued(() => send("mark", mark));
      else if (event === "clear") this.#earpiece.clear();
    };
    this.#stream = { send, close: () => socket.close() };
    return new Promise((resolve) => (socket.onclose = resolve));
  }
}

/** TwiML names the public URL, which may be a tunnel that is down or another instance's. */
function onThisOrigin(url) {
  return url.slice(url.lastIndexOf("/twilio/"));
}

function parametersOf(noun) {
  const pair = (parameter) => [parameter.getAttribute("name"), parameter.getAttribute("value")];
  return Object.fromEntries([...noun.children].map(pair));
}

function newSid(prefix) {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return prefix + Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
