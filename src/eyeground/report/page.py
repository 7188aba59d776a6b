"""`report.html`, and the printable page of one person: single files that load nothing."""

import base64
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from eyeground.core.columns import Row
from eyeground.core.version import __version__
from eyeground.imaging.preview import encode_jpeg
from eyeground.models.model import shipped
from eyeground.pipeline.columns import COLUMNS, HEADLINES
from eyeground.pipeline.result import Result
from eyeground.report import words
from eyeground.report.cohort import Cohort
from eyeground.report.history import EYE_ORDER, VISIT_VALUES, findings_by_file
from eyeground.report.methods import methods_of
from eyeground.report.reasons import placed_reasons
from eyeground.tasks.catalogue import TASKS

#: Of one person's pictures, the latest.
MOST_PRINTED = 60
HISTOGRAM_BINS = 20


def render_report(cohort: Cohort, run: Mapping[str, Any], **lists: Any) -> str:
    histograms = [
        _histogram(column.title, cohort.values[column.name], column.span)
        for column in HEADLINES
        if column.name in cohort.values
    ]
    # A folder of release 0.1 does not say how it was made until it is analysed again.
    methods = "settings" in run and methods_of(run, cohort.kinds)
    return _render("report.html", cohort=cohort, run=run, histograms=histograms, methods=methods, **lists)


def compile_report() -> None:
    for name in ("base.html", "parts.html", "report.html"):
        _templates().get_template(name)


def render_person(
    results: Sequence[Result], visits: Iterable[Row], files: int, run: Mapping[str, Any]
) -> str:
    examined = Counter(name for result in results for name in result.summary.chosen)
    reasons = {result.file: placed_reasons(result, result.summary, result.row) for result in results}
    history = [(visit, {eye: findings_by_file(visit, eye) for eye in EYE_ORDER}) for visit in visits]
    return _render(
        "person.html",
        results=results,
        visits=history,
        reasons=reasons,
        files=files,
        run=run,
        examined=examined,
    )


def _pictures(result: Result) -> list[str]:
    pictures = (result.overlay(index, zoom=1.25) for index in sorted(result.previews))
    return [base64.b64encode(encode_jpeg(pixels, 78)).decode() for pixels in pictures if pixels is not None]


def _remarks(result: Result) -> str:
    """The reasons that bear on what a card shows."""
    placed = placed_reasons(result, result.summary, result.row)
    beside = placed["empty"] | placed["caveats"]
    reasons = "; ".join((*placed["top"], *(beside[each.name] for each in HEADLINES if each.name in beside)))
    return "; ".join(dict.fromkeys(reasons.split("; ")))


def _model_name(address: str) -> str:
    """Without its path, which says nothing to a reader elsewhere."""
    name = address.removeprefix(shipped(""))
    return f"Shipped, {name}" if name != address else f"Your own, {PureWindowsPath(address).name}"


def _histogram(title: str, values: list[float], span: tuple[float, float] | None) -> dict[str, Any]:
    low, high = span or (min(values) * 0.999, max(values) * 1.001)
    counts, _ = np.histogram(values, HISTOGRAM_BINS, (low, high))
    return {
        "title": title,
        "bars": (counts / counts.max()).tolist(),
        "low": low,
        "high": high,
        "median": np.median(values),
    }


def _render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)


@cache
def _templates() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("eyeground.report"), autoescape=True, trim_blocks=True
    )
    environment.globals.update(version=__version__, headlines=HEADLINES, columns=COLUMNS, tasks=TASKS)
    environment.globals.update(statuses=words.STATUSES, verdicts=words.VERDICTS, eyes=words.EYES)
    environment.globals.update(visit_values=VISIT_VALUES)
    environment.filters.update(plain=words.plain, figure=words.figure, day=words.day, moment=words.moment)
    environment.filters.update(pictures=_pictures, model_name=_model_name, remarks=_remarks)
    return environment
