import { byId, EYES, html, request, svg } from "./common.js";

const ARTERY = 1;
const VEIN = 2;
// While a grader skims through cases, the stored small picture is enough.
const ORIGINAL_DELAY_MS = 120;

/** The picture and its layers, in the pixels of the input. */
export class Viewer {
  element = byId("viewer");
  shown = null;
  slice = 0;
  #timer;
  #original = null;

  show(shown, isNew) {
    this.shown = shown;
    if (isNew) {
      this.slice = shown.worst_slice ?? 0;
      byId("notice").hidden = true;
      byId("pictures").setAttribute("class", shown.field_diameter ? "photograph" : "");
      byId("pictures").replaceChildren(...(shown.preview ? [this.#preview()] : []));
      this.fit();
      this.#loadOriginal(ORIGINAL_DELAY_MS);
    }
    this.drawMarks();
    this.#showFellow(shown.fellow);
  }

  showSlice(index) {
    this.slice = index;
    this.#loadOriginal(0);
  }

  /** The extent of the picture. Scans are all shown in one shape, whatever their sampling. */
  get extent() {
    return this.shown.field_diameter || !this.shown.preview ? this.shown.size : [this.shown.preview.width, this.shown.preview.height];
  }

  get middle() {
    const { x, y, width, height } = this.element.viewBox.baseVal;
    return [x + width / 2, y + height / 2];
  }

  /** Input pixels in one pixel of the screen. */
  get grain() {
    return 1 / this.element.getScreenCTM().a;
  }

  pointOf(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.element.getScreenCTM().inverse());
    return [x, y];
  }

  fit() {
    const { preview, field_diameter } = this.shown;
    if (!field_diameter) return this.#view(-0.5, -0.5, ...this.extent.map((side) => side || 1));
    const [step, , , , left, top] = preview.matrix;
    this.#view(left - step / 2, top - step / 2, preview.width * step, preview.height * step);
  }

  toDisc() {
    const { disc_x, disc_y } = this.shown.row;
    const side = 2.2 * this.shown.disc_diameter;
    if (side) this.#view(disc_x - side / 2, disc_y - side / 2, side, side);
  }

  zoom(factor, [atX, atY] = this.middle) {
    const { x, y, width, height } = this.element.viewBox.baseVal;
    const side = width / factor;
    if ((factor > 1 && side < 24) || (factor < 1 && side > 3 * this.extent[0])) return;
    this.#view(atX - (atX - x) / factor, atY - (atY - y) / factor, side, height / factor);
  }

  pan(dx, dy) {
    const { x, y, width, height } = this.element.viewBox.baseVal;
    this.#view(x + dx, y + dy, width, height);
  }

  drawMarks() {
    const { id, version, layers, vessels = [], zones = {}, row, disc_diameter } = this.shown;
    const marks = layers
      .filter(({ name }) => document.body.classList.contains(`show-${name}`))
      .map(({ name, place }) => {
        const href = `api/cases/${id}/layers/${name}/${this.slice}?${version}`;
        return place ? placed(place, href, name) : this.#whole(href, name);
      });
    vessels.forEach(({ type, points }, index) => {
      const layers = { [ARTERY]: "arteries", [VEIN]: "veins" }[type] ?? "arteries veins";
      marks.push(svg("polyline", { points: points.join(" "), class: `grip ${layers}`, "data-part": "vessel", "data-index": index }));
    });
    for (const radius of disc_diameter ? new Set(Object.values(zones).flat()) : []) {
      marks.push(svg("circle", { class: "zones", cx: row.disc_x, cy: row.disc_y, r: radius * disc_diameter }));
    }
    for (const part of ["disc", "cup", "fovea"].filter((name) => this.shown[name])) {
      marks.push(svg("g", { class: part, id: `${part}-mark` }, svg("path", { class: "line" }), svg("path", { class: "grip", "data-part": part })));
    }
    byId("marks").replaceChildren(...marks);
    // A sketch, which has no diameter yet, can be dragged by its middle.
    if (!disc_diameter) byId("disc-mark")?.prepend(svg("path", { class: "inside", "data-part": "disc" }));
    for (const part of ["disc", "cup", "fovea"]) this.trace(part, this.shown[part]);
  }

  trace(part, shape) {
    if (!shape) return;
    const arm = this.shown.field_diameter / 70;
    const [x, y] = shape;
    const d = part === "fovea" ? `M${x - arm},${y}h${2 * arm}M${x},${y - arm}v${2 * arm}` : `M${shape.join(" ")}Z`;
    for (const path of byId(`${part}-mark`)?.children ?? []) path.setAttribute("d", d);
  }

  #view(...box) {
    this.element.setAttribute("viewBox", box.join(" "));
  }

  #whole(href, role = "") {
    const [width, height] = this.extent;
    return svg("image", { href, class: role, x: -0.5, y: -0.5, width, height, preserveAspectRatio: "none" });
  }

  #preview() {
    return placed(this.shown.preview, `data:image/jpeg;base64,${this.shown.preview.jpeg}`, "");
  }

  #loadOriginal(delay) {
    clearTimeout(this.#timer);
    const [{ id, worst_slice = 0 }, slice] = [this.shown, this.slice];
    const isCurrent = () => this.shown.id === id && this.slice === slice;
    this.#timer = setTimeout(async () => {
      try {
        const picture = await (await request(`cases/${id}/original/${slice}`)).blob();
        if (!isCurrent()) return;
        URL.revokeObjectURL(this.#original);
        this.#original = URL.createObjectURL(picture);
        const image = this.#whole(this.#original, "original");
        image.addEventListener("load", () => image.previousSibling?.remove());
        byId("pictures").append(image);
      } catch (error) {
        if (!isCurrent()) return;
        Object.assign(byId("notice"), { textContent: error.message, hidden: false });
        byId("pictures").replaceChildren(...(this.shown.preview && slice === worst_slice ? [this.#preview()] : []));
      }
      if (this.shown.slices) this.drawMarks();
    }, delay);
  }

  #showFellow(fellow) {
    const figure = byId("fellow");
    figure.classList.toggle("right-eye", fellow?.eye === "R");
    const caption = fellow && [EYES[fellow.eye], fellow.date, fellow.headline].filter(Boolean).join(" · ");
    const parts = fellow && [html("img", { loading: "lazy", alt: "", src: `api/cases/${fellow.id}/overlay?${Date.now()}` }), html("figcaption", {}, caption)];
    figure.replaceChildren(...(parts ?? []));
  }
}

function placed({ matrix, width, height }, href, role) {
  return svg("image", { href, class: role, x: -0.5, y: -0.5, width, height, transform: `matrix(${matrix.join(" ")})` });
}

/** The change that switches a vessel's type. */
export const switched = ({ type, points }) => ({ vessels: [...points[points.length >> 1], type === ARTERY ? VEIN : ARTERY] });
