const $ = (id) => document.getElementById(id);
const scripts = new Map();
const pickedFiles = [];
let index, link, panels, speakers;

// The scripts beside the page hand their contents to this.
const received = (name, content) => scripts.set(name, content);
async function load(name) {
  if (!scripts.has(name)) {
    await new Promise((onload, onerror) => {
      const src = `${$("player").dataset.scripts}/${name}.js`;
      document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
    });
  }
  return scripts.get(name);
}

function fill(select, options, chosen) {
  select.replaceChildren(...options.map(([value, text]) => new Option(text, value, false, value === chosen)));
}
const clipOf = (take) => (take && Object.hasOwn(take.clips, $("phone").value) ? take.clips[$("phone").value] : null);
const MISSING = "This page is no longer beside its recordings. Open it from its own folder.";

async function openLink(number) {
  $("player").showModal();
  index = await load("index").catch(() => null);
  if (!index) return void ($("message").textContent = MISSING);
  link = index.links[number];
  const phones = new Set(index.takeLists[link.takes].flatMap((id) => Object.keys(index.takes[id].clips)));
  fill($("phone"), [...phones].map((phone) => [phone, phone]), link.phone);
  showPhone(link.take);
}

function showPhone(chosenTake) {
  const run = (take) => (index.runs.length > 1 ? `${index.runs[take.run].name}, ` : "");
  const named = (ids) =>
    ids.filter((id) => clipOf(index.takes[id])).map((id) => [id, run(index.takes[id]) + index.takes[id].title]);
  const own = new Set(index.takeLists[link.takes]);
  const others = Object.assign(document.createElement("optgroup"), { label: "This phone's other takes" });
  fill(others, named(Object.keys(index.takes).filter((id) => !own.has(id))), chosenTake);
  fill($("take"), named([...own]), chosenTake);
  if (others.children.length) $("take").append(others);
  showTake();
}

// A take with a shadow is shown under the same speech without it, on one scale.
async function showTake() {
  const take = index.takes[$("take").value];
  const shown = (panels = [index.takes[take.control], take].filter(clipOf).map(newPanel));
  $("clips").replaceChildren(...shown.map((panel) => panel.element));
  $("message").textContent = take.said ? `The target says: ${take.said}` : "";
  $("folder").hidden = $("steps").hidden = true;
  await Promise.all(shown.map(analyse));
  if (shown !== panels) return;
  const [carrierHz, driveVpp] = link.step;
  const steps = shown.at(-1).columns ? (clipOf(take).steps ?? []) : [];
  const chosen = steps.findIndex(([hz, vpp]) => hz === carrierHz && vpp === (driveVpp ?? vpp));
  const names = steps.map(([hz, vpp], number) => [number, `${hz / 1000} kHz, ${vpp} Vpp`]);
  fill($("step"), [[-1, "Choose one"], ...names], chosen);
  $("steps").hidden = !steps.length;
  draw();
}

function newPanel(take) {
  const clip = clipOf(take);
  const element = $("clip").content.firstElementChild.cloneNode(true);
  const [title, canvas, audio] = element.children;
  title.textContent = take.title + (clip.problem ? `. Invalid, ${clip.problem}` : "");
  canvas.hidden = true;
  audio.src = `${index.runs[take.run].url}/${clip.file}`;
  audio.onerror = () => ($("message").textContent = `Cannot play ${clip.file}. ${MISSING}`);
  audio.onplay = () => panels.forEach((panel) => panel.audio === audio || panel.audio.pause());
  return { take, clip, element, canvas, audio };
}

// From the report's own copy, from the server if there is one, or from the folder that the reader picked.
async function bytesOf({ take, clip, audio }) {
  if (clip.copy) return Uint8Array.from(atob(await load(clip.copy)), (letter) => letter.charCodeAt(0)).buffer;
  if (location.protocol !== "file:") return (await fetch(audio.src)).arrayBuffer();
  const path = `/${index.runs[take.run].name}/${clip.file}`;
  const file = pickedFiles.find((picked) => `/${picked.webkitRelativePath}`.endsWith(path));
  if (!file) $("folder").hidden = false;
  return file?.arrayBuffer();
}

async function analyse(panel) {
  try {
    const bytes = await bytesOf(panel);
    if (!bytes) return;
    panel.sound = await new OfflineAudioContext(1, 1, RATE_HZ).decodeAudioData(bytes);
    panel.columns = spectra(panel.sound.getChannelData(0), panel.canvas);
  } catch {
    $("message").textContent = `Cannot draw ${panel.clip.file}: it is missing or damaged.`;
  }
}

const stepSpan = () => panels.at(-1).clip.steps?.[$("step").value]?.slice(2);

function draw() {
  const drawn = panels.filter((panel) => panel.columns);
  const topDb = Math.max(...drawn.flatMap((panel) => panel.columns.map((levels) => Math.max(...levels))));
  for (const { canvas, columns, sound } of drawn) {
    canvas.hidden = false;
    drawSpectrogram(canvas, columns, topDb, sound.duration, stepSpan());
  }
  $("play-step").disabled = !stepSpan();
}

// A step may last only 28 ms, so it is played again and again for a second, faded so that it does not click.
function playStep() {
  const [start, stop] = stepSpan();
  const { sound } = panels.at(-1);
  speakers ??= new AudioContext();
  for (let delay = 0; delay < 1; delay += stop - start + 0.1) {
    const source = new AudioBufferSourceNode(speakers, { buffer: sound });
    const fade = new GainNode(speakers);
    const when = speakers.currentTime + 0.05 + delay;
    fade.gain.setValueCurveAtTime([0, ...Array(8).fill(1), 0], when, stop - start);
    source.connect(fade).connect(speakers.destination);
    source.start(when, start, stop - start);
  }
}

document.onclick = ({ target }) => void (target.dataset.link && openLink(target.dataset.link));
$("phone").onchange = () => showPhone($("take").value);
$("take").onchange = showTake;
$("step").onchange = draw;
$("play-step").onclick = playStep;
$("folder").onchange = ({ target }) => {
  for (const file of target.files) pickedFiles.push(file);
  showTake();
};
$("player").onclose = () => $("clips").replaceChildren();
window.onbeforeprint = () => document.querySelectorAll("details").forEach((folded) => (folded.open = true));
