// The browser recorder. What it shows is worked out in one place, from the microphone's real state.
import {Link} from "./link.js";
import {Microphone, appleModel} from "./microphone.js";

const MAX_TAKE_S = 20 * 60;
const MAX_UNSENT_BYTES = 16 * 2 ** 20;
const LEVEL_RANGE_DB = 80;
const DOUBLE_TAP_MS = 1000;
const WHY_OFF = {
  new: "Once you allow it, the bench can record through this phone for as long as this page is in front.",
  reloaded: "The page was reloaded, which switched the microphone off. Allow recording to join the run again.",
  stopped: "Stopped on this phone.",
  no_permission: "The microphone is not allowed. Allow it in the browser's settings for this site, then tap below.",
  microphone_failed: "The microphone did not open. Close other apps that use it, then tap below.",
  finished: "The bench has finished with this page. Each new run shows a new code to scan.",
  replaced: "This link was opened in another tab or on another phone, which has taken over.",
  unreachable: "Cannot reach the bench. Its run may be over. If it is still going, trust the certificate as described below.",
  lost: "The bench has been out of reach for ten minutes. If its run is still going, check the Wi-Fi and tap below.",
};

const element = (id) => document.getElementById(id);
let link = null; // From the tap until the page leaves the run.
let microphone = null;
let take = null; // {frames, ending}
let screenLock = null;
let whyOff = sessionStorage.getItem("in run") ? "reloaded" : "new";
let tappedAtMs = -Infinity;

function view() {
  if (!link) return ["off", "Not recording", WHY_OFF[whyOff]];
  if (!microphone?.isOpen) {
    if (!link.isOpen) return ["off", "Not recording", "Connecting to the bench…"];
    if (!microphone || microphone.isStarting) return ["off", "Not recording", "Waiting for permission to use the microphone…"];
    return ["off", "Not recording", "The system took the microphone away. The page asks for it again at the next take."];
  }
  if (take) {
    const seconds = Math.floor(take.frames / microphone.rateHz);
    return ["recording", "RECORDING", `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`];
  }
  if (!microphone.isRunning && !microphone.isStarting) {
    return ["open", "Interrupted", "The microphone is open, but a call or another app holds its sound. It comes back by itself."];
  }
  return ["open", "Mic is on", link.isOpen ? "The bench may start recording at any time." : "Connecting to the bench…"];
}

function draw() {
  const [look, title, detail] = view();
  document.body.className = look;
  document.title = `${title} · micbench`;
  element("title").textContent = title;
  element("detail").textContent = detail;
  element("button").textContent = link ? "Stop" : "Allow recording";
  if (!microphone?.isRunning) element("level").value = 0;
}

function obstacle() {
  if (document.hidden) return "hidden";
  if (!microphone || (microphone.isStarting && !microphone.isOpen)) return "no_permission";
  return microphone.isRunning ? null : "microphone_taken";
}

function onChange() {
  if (link && !link.isOpen) take = null;
  if (link?.isOpen && !microphone) openMicrophone(); // Only now: a page that cannot reach the bench stays off.
  const reason = obstacle();
  if (reason) endTake(reason);
  draw();
}

function endTake(reason) {
  if (take) link.sendText("E", {reason, frames: take.frames});
  take = null;
}

function onBlock(block) {
  const peak = block.reduce((most, sample) => Math.max(most, Math.abs(sample)), 1e-9);
  element("level").value = LEVEL_RANGE_DB + 20 * Math.log10(peak);
  if (!take) return;
  link.send("A", Uint32Array.of(take.frames), block);
  take.frames += block.length;
  if (link.unsentBytes > MAX_UNSENT_BYTES) endTake("overflow");
  else if (take.frames / microphone.rateHz >= MAX_TAKE_S) endTake("too_long");
  else if (take.ending) endTake("asked");
  draw();
}

function onRequest(request) {
  if (request === "E") {
    if (take) take.ending = true; // The block being filled still belongs to the take.
    return;
  }
  if (!document.hidden && microphone && !microphone.isOpen && !microphone.isStarting) openMicrophone();
  microphone?.resume();
  const reason = obstacle(), model = appleModel();
  if (request === "S") {
    link.sendText("S", {protocol: 2, state: reason ?? "ready", brand: model && "Apple", model, user_agent: navigator.userAgent});
  } else if (reason) {
    link.sendText("E", {reason, frames: 0});
  } else if (request === "M") {
    link.sendText("M", microphone.times());
  } else if (request === "B") {
    take = {frames: 0, ending: false};
    draw();
    link.sendText("B", {source: "browser", ...microphone.settings()});
  }
}

function onNewInput() {
  endTake("headset");
  openMicrophone();
}

async function openMicrophone() {
  microphone?.close();
  const opening = (microphone = new Microphone({onBlock, onChange, onNewInput}));
  draw();
  try {
    await opening.open();
  } catch (error) {
    if (opening !== microphone) return;
    const reason = error.name === "NotAllowedError" ? "no_permission" : "microphone_failed";
    leave(reason, reason);
  }
}

async function keepScreenOn() {
  const lock = await navigator.wakeLock?.request("screen").catch(() => null);
  if (!link) return lock?.release();
  screenLock = lock;
  element("screen").hidden = Boolean(lock);
}

function join() {
  link = new Link({onRequest, onChange, onEnd: leave});
  sessionStorage.setItem("in run", "yes");
  keepScreenOn(); // Safari grants this only during a tap.
  draw();
}

function leave(why, reasonForBench) {
  microphone?.close();
  link.close(reasonForBench);
  screenLock?.release();
  link = microphone = take = screenLock = null;
  if (why !== "reloaded") sessionStorage.removeItem("in run");
  whyOff = why;
  element("screen").hidden = true;
  if (why === "unreachable") element("trust").open = true;
  draw();
}

// The second half of a double tap does nothing, except that Stop always works once the microphone is open.
element("button").onclick = () => {
  if (performance.now() - tappedAtMs < DOUBLE_TAP_MS && !microphone?.isOpen) return;
  tappedAtMs = performance.now();
  if (link) leave("stopped", "stopped");
  else join();
};

window.onpagehide = () => link && leave("reloaded");

document.onvisibilitychange = () => {
  if (link && !document.hidden) {
    keepScreenOn(); // Leaving the page gave the lock up.
    microphone?.resume();
  }
  onChange();
};

draw();
