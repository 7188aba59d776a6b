import { OpenCase } from "./case.js";
import { byId, html, requestJson, tell } from "./common.js";
import { Editor } from "./editing.js";
import { showAllMeasurements, showPanel, showSlices } from "./panel.js";
import { Viewer } from "./viewer.js";
import { Worklist } from "./worklist.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SEARCH_DELAY_MS = 150;

const runLoaded = requestJson("run");
const viewer = new Viewer();
const worklist = new Worklist(open);
const editor = new Editor(viewer, edit, (outlines) => current.startSketch(outlines));
const note = byId("note");
/** The cases with steps under way or work unsaved, and the one that the keys now act on. */
const cases = new Map();
let current = null;
/** What is on the screen, which is behind `current` while that loads. */
let shown = null;
let run;

function open(id) {
  const left = current;
  left?.saveNote().then(() => left !== current && left.isSettled && cases.delete(left.id));
  if (id === undefined) {
    [current, shown] = [null, null];
    return document.body.classList.add("no-case");
  }
  if (!cases.has(id)) cases.set(id, new OpenCase(id, { grader: () => byId("grader").value, onChange, onFailure }));
  current = cases.get(id);
  note.value = current.note;
  worklist.mark(id);
  current.load();
}

function onChange(changed) {
  worklist.update(changed.saved);
  if (changed === current) show(changed.shown);
}

/** The grader is taken back to a case on which a step was lost. */
function onFailure(failed, error) {
  tell(error.message);
  if (failed !== current && failed.saved) open(failed.id);
  else if (failed.saved) show(failed.shown);
}

function show(next) {
  const isNew = next.id !== shown?.id || next.content !== shown.content;
  if (note.value.trim() !== current.note.trim()) note.value = current.note;
  shown = next;
  document.body.classList.remove("no-case");
  if (isNew) editor.reset();
  shown.layers.forEach(addLayerButton);
  viewer.show(shown, isNew);
  editor.highlight();
  showPanel(shown, run);
  showSlices(shown, viewer.slice);
  const has = { disc: shown.disc, cup: shown.cup, zones: shown.disc && shown.zones, "red-free": shown.field_diameter, fellow: shown.fellow };
  for (const { name } of shown.layers) has[name] = true;
  for (const button of document.querySelectorAll("[data-layer]")) button.hidden = !has[button.dataset.layer];
  byId("to-disc").hidden = !shown.disc_diameter;
}

function addLayerButton({ name, title, key, is_on }) {
  if (document.querySelector(`[data-layer="${name}"]`)) return;
  const button = html("button", { "data-layer": name, "data-key": key, title: `Key: ${key.toUpperCase()}` }, title);
  document.querySelector("[data-layer=zones]").before(button);
  setLayer(button, is_on);
}

const isInView = () => Boolean(current) && current.id === shown?.id;

/** A grader judges only what they see, so nothing acts on a case that is still loading. */
function whenInView(step) {
  if (isInView()) step();
  else if (current) tell("That case was not on the screen yet, so nothing was changed.");
}

function edit(changeFor) {
  whenInView(() => current.edit(changeFor));
}

function step(by) {
  const id = worklist.neighbour(current?.id, by);
  if (id !== undefined) open(id);
}

function signOff({ detail: clicks }) {
  if (clicks > 1) return;
  if (!byId("grader").value.trim()) {
    byId("grader").focus();
    return tell("Enter your name before you sign a case off.");
  }
  whenInView(() => {
    current.sign();
    step(1);
  });
}

async function filter() {
  run ??= await runLoaded;
  if (await worklist.reload()) open(worklist.cases[0]?.id);
}

async function exportAll() {
  current?.saveNote();
  await Promise.all([...cases.values()].map((each) => each.done));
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

const tellError = (error) => tell(error.message);
const isVolume = () => shown?.slices?.length > 1;
const grade = ({ task, grade }) =>
  edit(({ grades }) => (grades.some((each) => each.grade === grade && each.is_given) ? { ungrade: task } : { grade }));
const CLICKS = {
  "to-disc": () => viewer.toDisc(),
  fit: () => viewer.fit(),
  eye: () => edit(({ row }) => ({ eye: row.eye === "R" ? "L" : "R" })),
  draw: () => whenInView(() => editor.drawDisc()),
  undo: () => whenInView(() => current.undo()),
  print: () => window.open(`api/cases/${shown.id}/person`),
  sign: signOff,
  export: () => exportAll().catch(tellError),
  help: () => byId("keys").showModal(),
  fellow: () => open(shown.fellow.id),
};
const KEYS = {
  j: () => step(1),
  k: () => step(-1),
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
  if ((!shown && key !== "/") || !(arrow || button || KEYS[key])) return;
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
  filterTimer = setTimeout(() => filter().catch(tellError), SEARCH_DELAY_MS);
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
note.addEventListener("input", () => current?.write(note.value));
note.addEventListener("blur", () => current?.saveNote());
byId("grader").value = sessionStorage.getItem("grader") ?? "";
byId("grader").addEventListener("input", ({ target }) => sessionStorage.setItem("grader", target.value));
viewer.element.addEventListener("wheel", onWheel, { passive: false });
document.addEventListener("keydown", onKey);
window.addEventListener("beforeunload", (event) => [...cases.values()].some((each) => !each.isSettled) && event.preventDefault());

async function start() {
  [run] = await Promise.all([runLoaded, worklist.reload()]);
  byId("diagnosis").append(...Object.entries(run.filters).map(([value, title]) => html("option", { value }, title)));
  if (!current) open(worklist.cases[0]?.id);
}

start().catch(tellError);
