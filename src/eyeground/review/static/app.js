import { byId, html, requestJson, tell } from "./common.js";
import { Editor } from "./editing.js";
import { showAllMeasurements, showPanel, showSlices } from "./panel.js";
import { Viewer } from "./viewer.js";
import { Worklist } from "./worklist.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SEARCH_DELAY_MS = 150;

const runLoaded = requestJson("run");
const viewer = new Viewer();
const worklist = new Worklist((id) => inTurn(() => open(id)));
const editor = new Editor(viewer, edit);
const note = byId("note");
let run;
let shown = null;
let queue = Promise.resolve();
let failures = 0;

/** Steps run in the order of the keys. After one fails, those already typed are dropped, not applied to the wrong case. */
function inTurn(step) {
  const failuresBefore = failures;
  queue = queue
    .then(() => failures === failuresBefore && step())
    .catch((error) => {
      failures += 1;
      tell(error.message);
    });
}

function show(next) {
  const isNew = next.id !== shown?.id || next.content !== shown.content;
  // A note that could not be saved stays in its box.
  if (isNew || note.value.trim() === (shown.row.note ?? "")) note.value = next.row.note ?? "";
  shown = next;
  if (isNew) editor.reset();
  shown.layers.forEach(addLayerButton);
  viewer.show(shown, isNew);
  editor.highlight();
  showPanel(shown, run);
  showSlices(shown, viewer.slice);
  worklist.update(shown);
  worklist.mark(shown.id);
  const has = { disc: shown.disc, cup: shown.cup, zones: shown.disc && shown.zones, "red-free": shown.field_diameter, fellow: shown.fellow };
  for (const { name } of shown.layers) has[name] = true;
  for (const button of document.querySelectorAll("[data-layer]")) button.hidden = !has[button.dataset.layer];
  byId("to-disc").hidden = !shown.disc;
}

function addLayerButton({ name, title, key, is_on }) {
  if (document.querySelector(`[data-layer="${name}"]`)) return;
  const button = html("button", { "data-layer": name, "data-key": key, title: `Key: ${key.toUpperCase()}` }, title);
  document.querySelector("[data-layer=zones]").before(button);
  setLayer(button, is_on);
}

async function open(id) {
  if (id === undefined) return;
  await saveNote();
  show(await requestJson(`cases/${id}`));
}

async function act(action, change) {
  const body = { action, change, version: shown.version, grader: byId("grader").value };
  try {
    show(await requestJson(`cases/${shown.id}`, body));
  } catch (error) {
    show(error.status === 409 ? await requestJson(`cases/${shown.id}`) : shown);
    throw error;
  }
}

function edit(changeFor) {
  inTurn(() => shown && act("edit", changeFor(shown)));
}

const hasUnsavedNote = () => Boolean(shown) && note.value.trim() !== (shown.row.note ?? "");
const saveNote = () => hasUnsavedNote() && act("edit", { note: note.value });
const step = async (by) => open(await worklist.neighbour(shown?.id, by));

async function signOff() {
  if (!byId("grader").value.trim()) byId("grader").focus();
  await saveNote();
  await act("sign");
  await step(1);
}

async function filter() {
  await worklist.reload();
  await open(worklist.cases[0]?.id);
}

async function exportAll() {
  await saveNote();
  tell("Exporting…");
  const lines = await requestJson("export", {});
  byId("message").hidden = true;
  byId("exported").querySelector("div").replaceChildren(...lines.map((line) => html("p", {}, line)));
  byId("exported").showModal();
}

function goToSlice(index) {
  viewer.showSlice(Math.max(0, Math.min(index, shown.slices.length - 1)));
  showSlices(shown, viewer.slice);
}

function setLayer(button, isOn) {
  button.ariaPressed = isOn;
  document.body.classList.toggle(`show-${button.dataset.layer}`, isOn);
}

function toggleLayer(button) {
  setLayer(button, button.ariaPressed !== "true");
  if (shown) viewer.drawMarks();
}

const isVolume = () => shown?.slices?.length > 1;
const grade = ({ task, grade }) =>
  edit(({ grades }) => (grades.some((each) => each.grade === grade && each.is_given) ? { ungrade: task } : { grade }));
const CLICKS = {
  "to-disc": () => viewer.toDisc(),
  fit: () => viewer.fit(),
  eye: () => edit(({ row }) => ({ eye: row.eye === "R" ? "L" : "R" })),
  draw: () => editor.drawDisc(),
  undo: () => inTurn(() => act("undo")),
  print: () => window.open(`api/cases/${shown.id}/person`),
  sign: () => inTurn(signOff),
  export: () => inTurn(exportAll),
  help: () => byId("keys").showModal(),
  fellow: () => inTurn(() => open(shown.fellow.id)),
};
const KEYS = {
  j: () => inTurn(() => step(1)),
  k: () => inTurn(() => step(-1)),
  n: () => note.focus(),
  u: CLICKS.undo,
  t: () => editor.nextTarget(),
  x: () => editor.switchVessel(),
  f: () => editor.placeFovea(),
  "/": () => byId("search").focus(),
  "+": () => viewer.zoom(1.4),
  "=": () => viewer.zoom(1.4),
  "-": () => viewer.zoom(1 / 1.4),
};

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector("dialog[open]")) return;
  if (event.target.matches("input:not([type=range]), textarea, select")) {
    if (event.key !== "Escape" && (event.key !== "Enter" || event.shiftKey)) return;
    event.preventDefault();
    return event.target.blur();
  }
  const key = event.key.toLowerCase();
  const button = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key && !each.hidden);
  const arrow = ARROWS[event.key];
  if (!shown || !(arrow || button || KEYS[key])) return;
  event.preventDefault();
  if (arrow && isVolume()) goToSlice(viewer.slice + arrow[0] + arrow[1]);
  else if (arrow) editor.arrow(...arrow, event.shiftKey);
  else if (KEYS[key]) KEYS[key]();
  // A held key must not sign off or grade case after case.
  else if (!event.repeat) button.click();
}

function onWheel(event) {
  event.preventDefault();
  if (isVolume() && !event.ctrlKey) goToSlice(viewer.slice + Math.sign(event.deltaY));
  else if (shown) viewer.zoom(Math.exp(-Math.max(-100, Math.min(event.deltaY, 100)) / 400), viewer.pointOf(event));
}

let filterTimer;
byId("filters").addEventListener("input", () => {
  clearTimeout(filterTimer);
  filterTimer = setTimeout(() => inTurn(filter), SEARCH_DELAY_MS);
});
byId("filters").addEventListener("submit", (event) => event.preventDefault());
for (const [id, onClick] of Object.entries(CLICKS)) byId(id).addEventListener("click", onClick);
for (const button of document.querySelectorAll("[data-key]")) button.title = `Key: ${button.dataset.key.toUpperCase()}`;
for (const button of document.querySelectorAll("[data-layer]")) setLayer(button, button.ariaPressed === "true");
byId("layers").addEventListener("click", ({ target }) => target.dataset.layer && toggleLayer(target));
byId("grades").addEventListener("click", ({ target }) => target.closest("button") && grade(target.closest("button").dataset));
byId("all").addEventListener("toggle", () => shown && showAllMeasurements(shown, run));
byId("slice").addEventListener("input", ({ target }) => goToSlice(target.valueAsNumber));
byId("strip").addEventListener("click", ({ clientX, currentTarget }) => {
  const { left, width } = currentTarget.getBoundingClientRect();
  goToSlice(Math.floor(((clientX - left) / width) * shown.slices.length));
});
note.addEventListener("blur", () => inTurn(saveNote));
byId("grader").value = sessionStorage.getItem("grader") ?? "";
byId("grader").addEventListener("input", ({ target }) => sessionStorage.setItem("grader", target.value));
viewer.element.addEventListener("wheel", onWheel, { passive: false });
document.addEventListener("keydown", onKey);
window.addEventListener("beforeunload", (event) => hasUnsavedNote() && event.preventDefault());

inTurn(async () => {
  [run] = await Promise.all([runLoaded, worklist.reload()]);
  byId("diagnosis").append(...Object.entries(run.filters).map(([value, title]) => html("option", { value }, title)));
  await open(worklist.cases[0]?.id);
});
