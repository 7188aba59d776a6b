"""`report.html`, and the printable page of one person: single files that load nothing."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from eyeground.core.columns import Row
from eyeground.core.version import __version__
from eyeground.imaging.preview import encode_jpeg
from eyeground.pipeline.result import Result
from eyeground.report.cohort import Cohort

#: Referrals with pictures, of each of the three kinds; referrals in all; and other eyes with pictures.
MOST_PICTURED, MOST_REFERRALS, MOST_EXAMPLES = 16, 500, 12
HISTOGRAM_BINS = 20
#: Column, title, and the range where it has a natural one.
DISTRIBUTIONS = (
    ("quality", "Quality", (0, 1)),
    ("vcdr", "Vertical cup-to-disc ratio", (0, 1)),
    ("glaucoma_probability", "Glaucoma probability", (0, 1)),
    ("vessel_density", "Vessel density", None),
    ("fractal_dimension", "Fractal dimension", None),
    ("tortuosity", "Tortuosity", None),
    ("avr", "Artery-to-vein ratio", None),
    ("p_normal", "OCT: probability of normal", (0, 1)),
)


def render_report(
    cohort: Cohort,
    run: Mapping[str, Any],
    pictured: Iterable[Result],
    listed: Iterable[Row],
    examples: Iterable[Result],
) -> str:
    histograms = [
        _histogram(title, cohort.values[name], span)
        for name, title, span in DISTRIBUTIONS
        if name in cohort.values
    ]
    cards = {"pictured": list(map(_card, pictured)), "examples": list(map(_card, examples))}
    return _render("report.html", cohort=cohort, run=run, histograms=histograms, listed=list(listed), **cards)


def render_person(results: Sequence[Result], visits: Iterable[Row]) -> str:
    return _render("person.html", cards=list(map(_card, results)), visits=list(visits))


def _card(result: Result) -> dict[str, Any]:
    pictures = (result.overlay(index, zoom=1.25) for index in range(len(result.previews)))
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
    return _templates().get_template(template).render(version=__version__, **values)


@cache
def _templates() -> Any:
    import jinja2

    return jinja2.Environment(
        loader=jinja2.PackageLoader("eyeground.report"), autoescape=True, trim_blocks=True
    )
