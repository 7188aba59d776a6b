"""A summary and its context as a row of the table: referral, reasons and units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from eyeground.core.columns import Row, Values
from eyeground.core.referral import RETAKE, Referral, referral_columns
from eyeground.pipeline.columns import COLUMNS
from eyeground.pipeline.summary import SIGNIFICANT_DIGITS, Summary
from eyeground.tasks.catalogue import BY_NAME, FIRST, OPTIONAL
from eyeground.tasks.task import Context

LENGTH_UNITS = ("_px", "_dd", "_um")
BY_GRADER = "a grader's verdict: "


class Say(NamedTuple):
    """A referral, and the task that makes it."""

    task: str
    referral: Referral


@dataclass(frozen=True)
class Conclusion:
    """All that a row says, before units. It also holds values of tasks that only ran because others need them."""

    summary: Summary
    values: Values
    says: list[Say]
    carried: Mapping[str, str]

    @classmethod
    def of(cls, file: str, summary: Summary, context: Context, notices: Sequence[str] = ()) -> Conclusion:
        values = {"eye": context.eye, **summary.values}
        values |= {"file": file, "status": summary.status, "patient": context.patient, "date": context.date}
        reasons = list(summary.reasons)
        for name in summary.ran:
            reasons += BY_NAME[name].conclude(values, context)
        values["reason"] = "; ".join((*reasons, *notices)) or None
        says = _says(summary, values, context)
        if says or any(BY_NAME[name].cause for name in summary.chosen):
            values |= referral_columns(say.referral for say in says)
        return cls(summary, values, says, context.carried)

    @property
    def is_rejected(self) -> bool:
        return FIRST.name in self.summary.grades

    def row(self) -> Row:
        """The columns that have a value."""
        values, (plain, lengths) = self.values, _shown_columns(tuple(self.summary.chosen))
        row = {name: value for name in plain if (value := values.get(name)) is not None}
        per_dd = values.get("_px_per_dd")
        factors = np.array([1, per_dd and 1 / per_dd, values.get("um_per_px")], float)
        converted = np.array(list(map(values.get, lengths.sources)), float) * factors[lengths.units]
        is_known = ~np.isnan(converted)
        row.update(
            zip(
                compress(lengths.names, is_known.tolist()),
                _rounded(converted[is_known]).tolist(),
                strict=True,
            )
        )
        return row | dict(self.carried) if self.carried else row


class _Lengths(NamedTuple):
    names: list[str]
    #: For each, its column in pixels and the place of its unit in `LENGTH_UNITS`.
    sources: list[str]
    units: np.ndarray


@cache
def _shown_columns(chosen: tuple[str, ...]) -> tuple[list[str], _Lengths]:
    shown = [
        name for name, column in COLUMNS.items() if column.source not in OPTIONAL or column.source in chosen
    ]
    sources = {
        name: f"{name[:-3]}_px"
        for name in shown
        if COLUMNS[name].converts and not name.endswith("_per_px") and f"{name[:-3]}_px" in COLUMNS
    }
    units = np.array([LENGTH_UNITS.index(name[-3:]) for name in sources], int)
    return [name for name in shown if name not in sources], _Lengths(
        list(sources), list(sources.values()), units
    )


def _rounded(lengths: np.ndarray) -> np.ndarray:
    decimals = SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(np.abs(lengths) + 1e-12))
    scale = 10.0 ** np.abs(decimals)
    return np.where(decimals < 0, np.round(lengths / scale) * scale, np.round(lengths * scale) / scale)


def _says(summary: Summary, values: Values, context: Context) -> list[Say]:
    """A grade replaces its own task's referrals and all for its cause. A rejection replaces every model's."""
    graded = [
        Say(name, said) for name, grade in summary.grades.items() if (said := BY_NAME[name].grades[grade])
    ]
    says = [Say(name, said._replace(reason=BY_GRADER + said.reason)) for name, said in graded]
    if FIRST.name in summary.grades:
        return says
    settled = {BY_NAME[name].cause for name in summary.grades}
    # What a graded task needs, a person has seen too.
    seen = {needed.name for name in summary.grades for needed in (BY_NAME[name], *BY_NAME[name].needs)}
    return says + [
        Say(name, said)
        for name in summary.chosen
        for said in BY_NAME[name].referrals(values, context)
        if said.cause not in settled and not (said.cause == RETAKE and name in seen)
    ]
