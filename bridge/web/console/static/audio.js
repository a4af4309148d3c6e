// The phone's sound: 8 kHz mu-law, played as it comes.

export const PHONE_RATE = 8000;

const HEAD_START_S = 0.06;
const FADE_S = 0.01;

const LEVELS = Float32Array.from({ length: 256 }, (_, byte) => {
  const code = ~byte; // G.711 sends every bit inverted
  const magnitude = ((((code & 0x0f) << 3) + 0x84) << ((code >> 4) & 7)) - 0x84;
  return (code & 0x80 ? -magnitude : magnitude) / 32768;
});

export const fromBase64 = (text) => Uint8Array.from(atob(text), (char) => char.charCodeAt(0));

export function decodeMulaw(bytes) {
  const buffer = new AudioBuffer({ length: bytes.length, sampleRate: PHONE_RATE });
  buffer.copyToChannel(Float32Array.from(bytes, (byte) => LEVELS[byte]), 0);
  return buffer;
}

/**
 * A queue of frames. The context must run at the phone's rate: frames then meet on exact samples
 * and are resampled as one stream, where resampling each by itself would click at every joint.
 */
export class Earpiece {
  #context;
  #volume;
  #playing = []; // each frame's source, with the callbacks that wait for its end
  #nextSample = 0;

  constructor(context) {
    this.#context = context;
    this.#renewVolume();
  }

  play(mulaw) {
    const nowSample = this.#context.currentTime * PHONE_RATE;
    if (this.#nextSample <= nowSample) {
      this.#nextSample = Math.ceil(nowSample + HEAD_START_S * PHONE_RATE);
    }
    const source = new AudioBufferSourceNode(this.#context, { buffer: decodeMulaw(mulaw) });
    const frame = { source, waiting: [] };
    source.onended = () => this.#release(this.#playing.indexOf(frame) + 1);
    source.connect(this.#volume);
    source.start(this.#nextSample / PHONE_RATE);
    this.#nextSample += mulaw.length;
    this.#playing.push(frame);
  }

  /** Call back when all that is now queued has played or has been cleared. */
  afterQueued(callback) {
    if (this.#playing.length) this.#playing.at(-1).waiting.push(callback);
    else callback();
  }

  /** Fade out, since stopping in mid-wave clicks. */
  clear() {
    const now = this.#context.currentTime;
    this.#volume.gain.setTargetAtTime(0, now, FADE_S);
    for (const { source } of this.#playing) source.stop(now + 5 * FADE_S);
    this.#release(this.#playing.length);
    this.#nextSample = 0;
    this.#renewVolume();
  }

  #release(frames) {
    for (const { waiting } of this.#playing.splice(0, frames)) {
      for (const callback of waiting) callback();
    }
  }

  #renewVolume() {
    this.#volume = new GainNode(this.#context);
    this.#volume.connect(this.#context.destination);
  }
}
