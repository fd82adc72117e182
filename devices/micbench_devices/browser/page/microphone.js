// The phone's own microphone, as blocks of float samples.
const UNPROCESSED = {echoCancellation: false, noiseSuppression: false, autoGainControl: false};
const APPLE_INPUT = /iPhone|iPad/; // In every language, iOS names its own microphone after the device.
const ANDROID_INPUT = /^(Speakerphone|Headset earpiece)$/; // Chrome's two names for the phone's own.

export function appleModel() {
  const agent = navigator.userAgent;
  const isIpad = agent.includes("Macintosh") && navigator.maxTouchPoints > 1; // An iPad passes for a Mac.
  return isIpad ? "iPad" : agent.match(/iPhone|iPad/)?.[0] ?? "";
}

async function listInputs() {
  const devices = await navigator.mediaDevices.enumerateDevices();
  const inputs = devices.filter(({kind, deviceId}) => kind === "audioinput" && deviceId !== "default");
  return inputs.map(({label, deviceId}) => ({label, deviceId}));
}

async function openTrack(more = {}) {
  return (await navigator.mediaDevices.getUserMedia({audio: {...UNPROCESSED, ...more}})).getAudioTracks()[0];
}

export class Microphone {
  track = null;
  #context = null;
  #nodes = []; // Safari stops a node that nothing refers to.
  #inputs = [];
  #closed = false;
  #runningSinceMs = null;
  #startUpS = null;

  // onChange is called whenever isOpen or isRunning may have changed, and onNewInput when a headset comes or goes.
  constructor({onBlock, onChange, onNewInput}) {
    Object.assign(this, {onBlock, onChange, onNewInput});
  }

  get isOpen() {
    return this.track?.readyState === "live";
  }

  get isStarting() {
    return !this.#nodes.length;
  }

  get isRunning() {
    return this.isOpen && !this.isStarting && !this.track.muted && this.#context.state === "running";
  }

  get rateHz() {
    return this.#context.sampleRate;
  }

  async open() {
    await this.#use(openTrack());
    this.#inputs = await listInputs(); // They have names only once the microphone is allowed.
    const own = appleModel() && this.#inputs.find(({label}) => APPLE_INPUT.test(label));
    if (own && own.label !== this.track.label) {
      this.track.stop(); // iOS prefers a headset.
      await this.#use(openTrack({deviceId: {exact: own.deviceId}}));
    }
    if (this.#closed) return;
    // The microphone's own rate avoids one conversion. Safari may still stretch the sound to follow its buffer.
    const context = new AudioContext({sampleRate: this.track.getSettings().sampleRate, latencyHint: "playback"});
    this.#context = context;
    await context.audioWorklet.addModule("capture.js");
    if (this.#closed) return;
    const capture = new AudioWorkletNode(context, "capture");
    capture.port.onmessage = ({data}) => this.#deliver(data);
    const source = context.createMediaStreamSource(new MediaStream([this.track]));
    source.connect(capture).connect(context.destination); // Its output is silence.
    this.#nodes = [source, capture];
    context.onstatechange = () => this.#changed();
    navigator.mediaDevices.ondevicechange = () => this.#checkInputs();
    this.#changed();
  }

  // After a call or an alarm, iOS leaves the sound stopped until a page asks for it.
  resume() {
    if (this.isOpen && !this.isStarting && this.#context.state !== "running") this.#context.resume().catch(() => {});
  }

  close() {
    this.#closed = true;
    this.track?.stop();
    if (this.#context && this.#context.state !== "closed") this.#context.close();
  }

  times() {
    const startUp = this.#startUpS === null ? {} : {start_up_s: this.#startUpS.toFixed(3)};
    return {open_s: this.#runningS().toFixed(3), ...startUp};
  }

  settings() {
    const real = this.track.getSettings();
    const state = (value) => (value === undefined ? "unknown" : value ? "on" : "off");
    const isCertainlyOwn = appleModel() && APPLE_INPUT.test(this.track.label);
    const others = this.#inputs.filter(({label}) => label !== this.track.label && !ANDROID_INPUT.test(label));
    const {open_s, ...startUp} = this.times();
    return {
      encoding: "f32le",
      rate_hz: this.rateHz,
      ...startUp,
      input: this.track.label,
      ...(others.length && !isCertainlyOwn ? {other_inputs: others.map(({label}) => label).join(", ")} : {}),
      input_rate_hz: real.sampleRate ?? "unknown",
      input_channels: real.channelCount ?? "unknown",
      echo_canceller: state(real.echoCancellation),
      noise_suppressor: state(real.noiseSuppression),
      automatic_gain_control: state(real.autoGainControl),
    };
  }

  async #use(opening) {
    this.track = await opening;
    if (this.#closed) return this.track.stop(); // Stop was pressed while the browser was still asking.
    this.track.onmute = this.track.onunmute = this.track.onended = () => this.#changed();
    this.onChange();
  }

  #changed() {
    if (this.#closed) return;
    if (this.isRunning) this.#runningSinceMs ??= performance.now();
    else this.#runningSinceMs = this.#startUpS = null; // It has to settle again.
    this.onChange();
    this.resume();
  }

  async #checkInputs() {
    const names = (inputs) => inputs.map(({label}) => label).join("\n");
    const inputs = await listInputs();
    if (!this.#closed && this.isOpen && names(inputs) !== names(this.#inputs)) this.onNewInput();
  }

  #runningS() {
    return this.#runningSinceMs === null ? 0 : (performance.now() - this.#runningSinceMs) / 1000;
  }

  #deliver(block) {
    if (this.#closed || !this.isRunning) return;
    if (this.#startUpS === null && block.some(Boolean)) this.#startUpS = this.#runningS();
    this.onBlock(block);
  }
}
