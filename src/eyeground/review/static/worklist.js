import { byId, html, requestJson } from "./common.js";

const LOADED_AHEAD = 20;
const URGENCIES = { urgent: "Urgent", routine: "Refer", retake: "Retake" };

/** The filtered cases, loaded a page at a time as the grader scrolls or steps on. */
export class Worklist {
  cases = [];
  #more = true;
  #loading = null;
  #query = "";

  constructor(onChoose) {
    this.onChoose = onChoose;
    const nav = document.querySelector("nav");
    nav.addEventListener("scroll", () => {
      if (nav.scrollTop + 2 * nav.clientHeight > nav.scrollHeight) this.#loadMore();
    });
  }

  /** False if a later call has overtaken it. */
  async reload() {
    this.#query = new URLSearchParams(new FormData(byId("filters"))).toString();
    [this.cases, this.#more, this.#loading] = [[], true, null];
    const { cases } = this;
    await this.#loadMore();
    return cases === this.cases;
  }

  /** The next page is fetched well ahead, so that a step never waits for it. */
  neighbour(id, step) {
    const index = this.cases.findIndex((entry) => entry.id === id) + step;
    if (index + LOADED_AHEAD >= this.cases.length) this.#loadMore();
    return this.cases[index]?.id;
  }

  mark(id) {
    byId("worklist").querySelector("[aria-current]")?.removeAttribute("aria-current");
    const item = byId(`case-${id}`);
    item?.setAttribute("aria-current", "true");
    item?.scrollIntoView({ block: "nearest" });
  }

  update(shown) {
    byId(`case-${shown.id}`)?.querySelector(".summary").replaceWith(summary(shown.entry));
  }

  #loadMore() {
    if (this.#more) this.#loading ??= this.#loadPage(this.cases);
    return this.#loading;
  }

  async #loadPage(cases) {
    const after = new URLSearchParams({ after: cases.at(-1)?.file ?? "" });
    const page = await requestJson(`cases?${this.#query}&${after}`).finally(() => {
      if (cases === this.cases) this.#loading = null;
    });
    if (cases !== this.cases) return;
    if (!cases.length) byId("worklist").replaceChildren();
    cases.push(...page.cases);
    this.#more = page.more;
    byId("count").textContent = `${page.total.toLocaleString("en")} ${page.total === 1 ? "case" : "cases"}, most urgent first`;
    byId("worklist").append(...page.cases.map((entry) => this.#item(entry)));
  }

  #item(entry) {
    const eyes = [thumbnail(entry, ""), entry.fellow && thumbnail(entry.fellow, "other")];
    // A person faces the grader, so the right eye is on the left.
    if (entry.eye === "L") eyes.reverse();
    const item = html("li", { id: `case-${entry.id}` }, html("div", { class: "eyes" }, ...eyes), summary(entry));
    item.addEventListener("click", (event) => this.onChoose(event.target.matches(".other") ? entry.fellow.id : entry.id));
    return item;
  }
}

function thumbnail(entry, role) {
  if (["unsupported", "error"].includes(entry.status)) return html("span");
  return html("img", { loading: "lazy", alt: "", class: role, src: `api/cases/${entry.id}/thumbnail` });
}

function summary(row) {
  const state = [row.refer && html("span", { class: "referred" }, `▲ ${URGENCIES[row.urgency]} `), row.signed_by && html("span", { class: "signed" }, "✓ Signed")];
  return html(
    "div",
    { class: "summary" },
    html("p", { title: row.file }, row.file),
    html("p", { class: "quiet" }, row.headline),
    html("p", {}, ...state.filter(Boolean)),
  );
}
