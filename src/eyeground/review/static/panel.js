import { byId, EYES, html, svg } from "./common.js";

const VERDICTS = { urgent: "Refer urgently", routine: "Refer", retake: "Retake" };
const RIM_PLOT = { left: 26, width: 262, height: 70, most: 0.5 };

const figure = (value) => (Number.isInteger(value) || Math.abs(value) >= 100 ? value.toFixed(0) : value.toFixed(Math.abs(value) < 10 ? 3 : 1));

export function showPanel(shown, run) {
  const { row } = shown;
  byId("file").textContent = row.file;
  const signature = row.signed_by && `signed off by ${row.signed_by}, ${new Date(row.signed_at).toLocaleString()}`;
  byId("about").textContent = [row.patient, row.date, EYES[row.eye], row.corrected && `corrected: ${row.corrected}`, signature].filter(Boolean).join(" · ");
  byId("verdict").textContent = row.refer ? `▲ ${VERDICTS[row.urgency]}: ${row.refer_reason}` : row.refer === false ? "No referral" : `Status: ${row.status}`;
  byId("verdict").className = row.refer ? "referred" : "";
  byId("reason").textContent = row.reason ?? "";
  const headline = run.headlines.filter((name) => run.columns[name].numeric && name in row);
  const heading = headline.length ? [html("p", { class: "heading" }, html("span", {}, "Open a row for its definition"), html("span", {}, "place in cohort"))] : [];
  byId("headline").replaceChildren(...heading, ...headline.map((name) => measurement(name, run.columns[name].title, shown, run)));
  byId("rim").replaceChildren(...(shown.rim ? rimPlot(shown.rim) : []));
  showAllMeasurements(shown, run);
  byId("history").replaceChildren(...shown.history.toReversed().map(historyStep));
  byId("grades").replaceChildren(
    ...shown.grades.map(({ task, grade, is_given }, index) =>
      html("button", { "data-task": task, "data-grade": grade, "data-key": (index + 1) % 10, "aria-pressed": is_given }, html("kbd", {}, (index + 1) % 10), shown.slice_classes?.[grade] ?? grade),
    ),
  );
  byId("undo").disabled = !shown.can_undo;
  byId("draw").hidden = !shown.field_diameter || Boolean(shown.cup);
}

export function showAllMeasurements(shown, run) {
  const names = byId("all").open ? Object.keys(run.columns).filter((name) => run.columns[name].numeric && name in shown.row) : [];
  byId("measurements").replaceChildren(...names.map((name) => measurement(name, name, shown, run)));
}

function measurement(name, title, { row, model_row }, run) {
  const value = row[name];
  const { definition, unit, interval: ends } = run.columns[name];
  const interval = ends?.every((end) => end in row) && ends.map((end) => row[end].toFixed(2)).join("–");
  const original = name in model_row && figure(model_row[name]) !== figure(value) && `model ${figure(model_row[name])}`;
  const quantiles = run.cohort[name] ?? [];
  const place = quantiles.length > 2 ? Math.round((50 * quantiles.reduce((sum, each) => sum + (each < value) + (each <= value), 0)) / quantiles.length) : null;
  const sentences = [`${definition}${unit && `, in ${unit}`}`, interval && `90 % interval: ${interval}`, place !== null && `Percentile in this cohort: ${place}`];
  return html(
    "details",
    { class: "measure", "data-column": name },
    html(
      "summary",
      { title: definition },
      html("span", {}, title),
      html("span", {}, html("small", {}, original || interval), html("b", {}, figure(value))),
      html("span", { class: "place" }, place !== null && html("i", { style: `left: ${place}%` })),
    ),
    html("p", { class: "quiet" }, `${sentences.filter(Boolean).join(". ")}.`),
  );
}

function rimPlot({ widths_dd, sides }) {
  const { left, width, height, most } = RIM_PLOT;
  const x = (share) => left + share * width;
  const y = (value) => 6 + height * (1 - Math.min(value / most, 1));
  const levels = [0, 0.2, 0.4].flatMap((level) => [
    svg("line", { x1: x(0), x2: x(1), y1: y(level), y2: y(level) }),
    svg("text", { x: 10, y: y(level) + 3 }, String(level)),
  ]);
  const labels = sides.map((side, index) => svg("text", { x: x(index / 4), y: height + 20 }, side));
  const points = widths_dd.map((value, index) => [x(index / widths_dd.length), y(value)]).join(" ");
  const plot = svg("svg", { viewBox: `0 0 300 ${height + 24}`, role: "img" }, ...levels, ...labels, svg("polyline", { points }));
  return [html("figcaption", {}, "Rim width, in disc diameters"), plot];
}

function historyStep(step) {
  const what = [step.action, ...step.grades, step.note && `“${step.note}”`];
  const who = [new Date(step.time).toLocaleString(), step.grader];
  return html("li", {}, html("p", {}, what.filter(Boolean).join(" · ")), html("p", { class: "quiet" }, who.filter(Boolean).join(" · ")));
}

export function showSlices({ slices, slice_classes }, current) {
  byId("slices").hidden = !slices || slices.length < 2;
  if (!slices) return;
  const names = Object.keys(slice_classes);
  const bars = slices.flatMap((chances, index) =>
    (chances ?? []).map((height, part) => {
      const y = chances.slice(0, part).reduce((sum, each) => sum + each, 0);
      return svg("rect", { class: names[part], x: index + 0.04, width: 0.92, y, height });
    }),
  );
  byId("strip").setAttribute("viewBox", `0 0 ${slices.length} 1`);
  byId("strip").replaceChildren(...bars, svg("rect", { class: "cursor", x: current, width: 1, y: 0, height: 1 }));
  Object.assign(byId("slice"), { max: slices.length - 1, value: current });
  const chances = slices[current]?.map((chance, part) => `${slice_classes[names[part]]} ${chance.toFixed(2)}`).join(", ");
  byId("slice-legend").replaceChildren(...names.flatMap((name) => [html("i", { class: name }), slice_classes[name]]));
  byId("slice-label").textContent = `Slice ${current + 1} of ${slices.length}: ${chances ?? "no clear retina"}`;
}
