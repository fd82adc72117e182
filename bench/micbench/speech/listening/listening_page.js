"use strict";
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const place = `listening-${data.test}`;
const player = $("player");
const rating = $("trial").elements.rating;
// Every sitting in this browser stays, so that a shared computer loses nobody's answers.
let state = { listener: null, sittings: {} };
const sitting = () => state.sittings[state.listener];
const blank = () => ({ transcript: "", rating: 0, plays: 0, isHeard: false });
const clip = () => sitting().order[sitting().answers.length];

function stored(action) {
  try {
    action();
  } catch {
    $("unsaved").hidden = false;
  }
}
const load = () => stored(() => (state = JSON.parse(localStorage.getItem(place)) ?? state));
const keep = () => stored(() => localStorage.setItem(place, JSON.stringify(state)));

function show() {
  const now = sitting();
  const screen = !now ? "welcome" : clip() ? "trial" : "done";
  for (const id of ["welcome", "trial", "done"]) $(id).hidden = id !== screen;
  player.pause();
  $("problem").textContent = $("saved").textContent = "";
  $("another").hidden = true;
  $("identity").hidden = !now;
  $("who").textContent = `Listener ${state.listener}.`;
  $("heading").textContent = screen === "done" ? "Finished" : "Listening test";
  if (screen !== "trial") return;
  $("heading").textContent = `Recording ${now.answers.length + 1} of ${now.order.length}`;
  $("progress").value = now.answers.length / now.order.length;
  $("save-early").style.visibility = now.answers.length ? "visible" : "hidden";
  $("transcript").value = now.draft.transcript;
  for (const button of rating) button.checked = Number(button.value) === now.draft.rating;
}

function shuffled(items) {
  return items.map((item) => [Math.random(), item]).sort((a, b) => a[0] - b[0]).map((pair) => pair[1]);
}

function play(button, name) {
  player.src = `data:audio/mpeg;base64,${data.sounds[name]}`;
  player.dataset.name = name;
  for (const id of ["play", "voice"]) $(id).classList.toggle("playing", id === button);
  player.play().catch((error) => {
    if (error.name !== "AbortError") $("problem").textContent = `This browser cannot play it: ${error.message}`;
  });
}

function crc32(text) {
  let crc = -1;
  for (const byte of new TextEncoder().encode(text)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc >>> 0;
}

function save() {
  const { format, test } = data;
  const { id, answers } = sitting();
  const values = answers.map((answer) => [answer.clip, answer.transcript, answer.rating, answer.plays]);
  const checksum = crc32(JSON.stringify([test, state.listener, id, values]));
  const sheet = { format, test, listener: state.listener, sitting: id, answers, checksum };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(sheet, null, 1)], { type: "application/json" }));
  link.download = `answers-${test.slice(0, 4)}-listener-${state.listener}${clip() ? "-unfinished" : ""}.json`;
  link.click();
  $("saved").textContent = `Saved ${answers.length} of ${sitting().order.length} answers. Look for ${link.download} in your downloads.`;
  $("saved").scrollIntoView({ block: "nearest" });
  $("another").hidden = false;
}

$("welcome").onsubmit = (event) => {
  event.preventDefault();
  const listener = $("listener").valueAsNumber;
  const answered = state.sittings[listener]?.answers.length;
  if (answered && !confirm(`Listener ${listener} has already answered ${answered} here. Was that you?`)) return;
  state.listener = listener;
  state.sittings[state.listener] ??= {
    id: crypto.getRandomValues(new Uint32Array(2)).join("-"),
    order: shuffled(data.lists[(state.listener - 1) % data.lists.length]),
    answers: [],
    draft: blank(),
  };
  keep();
  show();
};

$("trial").oninput = () => {
  // Through UTF-8 and back, which mends half a character left by a cut.
  const typed = new TextDecoder().decode(new TextEncoder().encode($("transcript").value));
  sitting().draft.transcript = typed.normalize("NFC");
  sitting().draft.rating = Number(rating.value);
  keep();
};

$("trial").onsubmit = (event) => {
  event.preventDefault();
  const now = sitting();
  const { isHeard, ...answer } = now.draft;
  if (!isHeard) {
    $("problem").textContent = "First play the recording to its end.";
    return;
  }
  now.answers.push({ clip: clip(), ...answer });
  now.draft = blank();
  keep();
  show();
  $(clip() ? "play" : "save").focus();
};

player.onpause = () => document.querySelector(".playing")?.classList.remove("playing");
player.onended = () => {
  if (!sitting() || player.dataset.name !== clip()) return;
  sitting().draft.isHeard = true;
  $("problem").textContent = "";
  keep();
};
$("play").onclick = () => {
  sitting().draft.plays += 1; // One that is cut short was heard too.
  keep();
  play("play", clip());
};
$("voice").onclick = () => play("voice", data.voices[clip()]);
$("save").onclick = $("save-early").onclick = save;
$("not-you").onclick = $("another").onclick = () => {
  state.listener = null;
  $("welcome").reset();
  keep();
  show();
};
// A second tab follows the first, and so never writes older progress over newer.
window.onstorage = (event) => {
  if (event.key !== place) return;
  load();
  show();
};

load();
keep();
show();
