"""The tables and the report of a result folder, from its store."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from eyeground.batch.own_files import OwnFiles
from eyeground.batch.store import Store
from eyeground.core import layout
from eyeground.core.columns import COLUMNS, Row
from eyeground.pipeline.oct import DIAGNOSES
from eyeground.report.cohort import Cohort
from eyeground.report.page import MOST_EXAMPLES, MOST_PICTURED, MOST_REFERRALS, render_report
from eyeground.report.people import PEOPLE_COLUMNS, visits
from eyeground.report.tables import write_table

SLICE_COLUMNS = ("file", "slice", *(f"p_{name}" for name in DIAGNOSES))


def export_tables(store: Store, own: OwnFiles) -> Counter[str]:
    """Write them all, and count the rows by status."""
    cohort = Cohort(len(store.ids("1")))

    def table(name: str, columns: Iterable[str], rows: Iterable[Row] | None) -> None:
        if rows is not None:
            with own.open(name) as file:
                write_table(file, list(columns), rows)
        else:
            own.remove(name)
        store.db.commit()

    table(layout.RESULTS_FILE, COLUMNS, (cohort.add(row) for _, row in store.rows()))
    definitions: list[Row] = [
        {"column": column.name, "unit": column.unit, "definition": column.definition, "source": column.source}
        for column in COLUMNS.values()
    ]
    table(layout.COLUMNS_FILE, definitions[0], definitions)
    model_rows = (row for _, row in store.rows(corrected=False))
    table(layout.MODEL_RESULTS_FILE, COLUMNS, model_rows if store.ids("corrected IS NOT NULL") else None)
    scans = store.ids("kind = 'oct' AND status = 'ok'")
    table(layout.SLICES_FILE, SLICE_COLUMNS, _slices(store, scans) if scans else None)
    known = store.ids("patient IS NOT NULL", "patient, date, file")
    people = groupby(map(store.row, known), key=lambda row: row["patient"])
    table(
        layout.PEOPLE_FILE,
        PEOPLE_COLUMNS,
        (visit for _, rows in people for visit in visits(rows)) if known else None,
    )

    referred = store.ids("refer", "urgency DESC, file")
    pictured = _of_every_kind(store)
    others = store.ids("status = 'ok' AND NOT coalesce(refer, 0)")
    report = render_report(
        cohort,
        store.fact("run"),
        pictured=map(store.result, pictured),
        listed=(store.row(case) for case in referred[:MOST_REFERRALS] if case not in pictured),
        examples=map(store.result, others[:: -(-len(others) // MOST_EXAMPLES) or 1]),
    )
    with store.db:
        own.write(layout.REPORT_FILE, report.encode())
        store.set_fact("cohort", cohort.quantiles())
    return cohort.statuses


def _of_every_kind(store: Store) -> list[int]:
    """The most urgent glaucomas, OCT findings and ungraded eyes, so that a long list hides none of the three."""
    scored = "(glaucoma_probability IS NOT NULL OR oct_diagnosis IS NOT NULL)"
    groups = (f"kind != 'oct' AND {scored}", f"kind = 'oct' AND {scored}", f"NOT {scored}")
    return [
        case
        for group in groups
        for case in store.ids(f"refer AND {group}", "urgency DESC, file")[:MOST_PICTURED]
    ]


def _slices(store: Store, cases: list[int]) -> Iterator[Row]:
    for result in (store.result(case, corrected=False) for case in cases):
        for number, chances in enumerate(
            result.oct.slice_probabilities.round(6).tolist() if result.oct else (), 1
        ):
            yield dict(zip(SLICE_COLUMNS, (result.file, number, *chances), strict=True))
