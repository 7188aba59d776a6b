"""`report.html`, and the printable page of one person: single files that load nothing."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from eyeground.core.columns import Row
from eyeground.core.version import __version__
from eyeground.imaging.preview import encode_jpeg
from eyeground.pipeline.columns import HEADLINES
from eyeground.pipeline.result import Result
from eyeground.report.cohort import Cohort
from eyeground.tasks.catalogue import TASKS

#: Referrals with pictures, for each cause; referrals in all; and other eyes with pictures.
MOST_PICTURED, MOST_REFERRALS, MOST_EXAMPLES = 12, 500, 12
HISTOGRAM_BINS = 20


def render_report(
    cohort: Cohort,
    run: Mapping[str, Any],
    pictured: Iterable[Result],
    listed: Iterable[Mapping[str, Any]],
    examples: Iterable[Result],
) -> str:
    histograms = [
        _histogram(column.title, cohort.values[column.name], column.span)
        for column in HEADLINES
        if column.name in cohort.values
    ]
    cards = {"pictured": list(map(_card, pictured)), "examples": list(map(_card, examples))}
    return _render("report.html", cohort=cohort, run=run, histograms=histograms, listed=list(listed), **cards)


def render_person(results: Sequence[Result], visits: Iterable[Row]) -> str:
    return _render("person.html", cards=list(map(_card, results)), visits=list(visits))


def _card(result: Result) -> dict[str, Any]:
    pictures = (result.overlay(index, zoom=1.25) for index in sorted(result.previews))
    encoded = [
        base64.b64encode(encode_jpeg(pixels, 78)).decode() for pixels in pictures if pixels is not None
    ]
    return {"row": result.row, "pictures": encoded}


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
    environment.globals.update(version=__version__, headlines=HEADLINES, tasks=TASKS)
    return environment
