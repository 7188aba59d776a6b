import { byId, tell } from "./common.js";
import { switched } from "./viewer.js";

const TARGETS = ["view", "cup", "disc", "fovea", "vessel"];
// A drag bends about this share of an outline on either side of the pointer.
const BEND = 0.085;
const DISCS_IN_A_FIELD = 7;

const moved = (points, dx, dy) => points.map(([x, y]) => [x + dx, y + dy]);
const mean = (points, axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length;

function bent(points, [atX, atY], dx, dy) {
  const distances = points.map(([x, y]) => Math.hypot(x - atX, y - atY));
  const held = distances.indexOf(Math.min(...distances));
  return points.map(([x, y], index) => {
    const apart = Math.abs(index - held) / points.length;
    const pull = Math.exp(-0.5 * (Math.min(apart, 1 - apart) / BEND) ** 2);
    return [x + pull * dx, y + pull * dy];
  });
}

function stretched(points, across, down) {
  const [middleX, middleY] = [mean(points, 0), mean(points, 1)];
  return points.map(([x, y]) => [middleX + (x - middleX) * across, middleY + (y - middleY) * down]);
}

/** A disc takes its cup along. */
function carried(shown, part, dx, dy) {
  const parts = part === "disc" && shown.cup ? ["disc", "cup"] : [part];
  return Object.fromEntries(parts.map((each) => [each, moved(shown[each], dx, dy)]));
}

function circle([x, y], radius) {
  const angles = Array.from({ length: 180 }, (_, index) => (index * Math.PI) / 90);
  return angles.map((angle) => [x + radius * Math.cos(angle), y + radius * Math.sin(angle)]);
}

/** Turns the pointer and the arrow keys into changes. `edit` takes a function from the case to the change. */
export class Editor {
  target = "view";
  #vessel = 0;

  constructor(viewer, edit, sketch) {
    Object.assign(this, { viewer, edit, sketch });
    viewer.element.addEventListener("pointerdown", (event) => viewer.shown && event.button === 0 && this.#drag(event));
  }

  reset() {
    [this.target, this.#vessel] = ["view", 0];
  }

  nextTarget() {
    const { shown } = this.viewer;
    const present = TARGETS.filter((name) => name === "view" || shown[name] || (name === "vessel" && shown.vessels));
    this.target = present[(present.indexOf(this.target) + 1) % present.length];
    tell(this.target === "vessel" ? "The arrows choose a vessel, and X switches it." : `The arrows move the ${this.target}.`);
    this.highlight();
  }

  highlight() {
    const marks = byId("marks");
    marks.querySelector(".chosen")?.classList.remove("chosen");
    marks.querySelector(this.target === "vessel" ? `[data-index="${this.#vessel}"]` : `[data-part="${this.target}"]`)?.classList.add("chosen");
  }

  arrow(dx, dy, resize) {
    const { target, viewer } = this;
    const step = 2 * viewer.grain;
    if (target === "view") viewer.pan(20 * step * dx, 20 * step * dy);
    else if (target === "vessel") this.#vessel = (this.#vessel + dx + dy + viewer.shown.vessels.length) % viewer.shown.vessels.length;
    else if (target === "fovea") this.edit(({ fovea }) => ({ fovea: moved([fovea], step * dx, step * dy)[0] }));
    else if (resize) this.edit((shown) => ({ [target]: stretched(shown[target], 1.025 ** dx, 1.025 ** -dy) }));
    else this.edit((shown) => carried(shown, target, step * dx, step * dy));
    this.highlight();
  }

  switchVessel() {
    const index = this.#vessel;
    if (this.target === "vessel") this.edit((shown) => switched(shown.vessels[index]));
  }

  drawDisc() {
    const { middle, shown } = this.viewer;
    const radius = (shown.disc_diameter ?? shown.field_diameter / DISCS_IN_A_FIELD) / 2;
    const centre = shown.disc ? [shown.row.disc_x, shown.row.disc_y] : middle;
    this.sketch({ disc: shown.disc ?? circle(centre, radius), cup: circle(centre, 0.45 * radius) });
    tell("Drag the disc to its place and fit its edge. Both are saved once you fit the cup.");
  }

  placeFovea() {
    const { middle, shown } = this.viewer;
    if (shown.field_diameter) this.edit(() => ({ fovea: middle }));
  }

  #drag(down) {
    const { viewer } = this;
    const { part, index } = down.target.dataset;
    const start = viewer.pointOf(down);
    const isShape = part && part !== "vessel";
    const { id } = viewer.shown;
    const movesWhole = down.shiftKey || down.target.matches(".inside");
    const listening = new AbortController();
    let changeFor = null;
    let hasMoved = false;
    viewer.element.setPointerCapture(down.pointerId);

    const onMove = (event) => {
      hasMoved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 3;
      if (!hasMoved) return;
      const [dx, dy] = viewer.pointOf(event).map((value, axis) => value - start[axis]);
      if (!isShape) return viewer.pan(-dx, -dy);
      // As a function, so that it also applies to a shape whose earlier drag is still being saved.
      if (part === "fovea") changeFor = ({ fovea }) => ({ fovea: moved([fovea], dx, dy)[0] });
      else changeFor = (shown) => (movesWhole ? carried(shown, part, dx, dy) : { [part]: bent(shown[part], start, dx, dy) });
      for (const [each, shape] of Object.entries(changeFor(viewer.shown))) viewer.trace(each, shape);
    };
    const onEnd = (event) => {
      listening.abort();
      if (event.type === "pointercancel" || viewer.shown.id !== id) viewer.drawMarks();
      else if (changeFor) this.edit(changeFor);
      else if (part === "vessel" && !hasMoved) this.edit((shown) => switched(shown.vessels[index]));
    };
    for (const [type, listener] of [["pointermove", onMove], ["pointerup", onEnd], ["pointercancel", onEnd]]) {
      viewer.element.addEventListener(type, listener, { signal: listening.signal });
    }
  }
}
