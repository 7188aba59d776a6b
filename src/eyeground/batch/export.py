"""The tables, the report and `run.json` of a result folder, from its store."""

import importlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from eyeground.batch.outputs import dicom_key, dicom_of
from eyeground.batch.own_files import Hashed, OwnFiles, UnusablePath
from eyeground.batch.report import report_of
from eyeground.core import layout
from eyeground.core.columns import Column, Row
from eyeground.core.errors import InputError
from eyeground.pipeline.advice import column_rows
from eyeground.pipeline.columns import COLUMNS, NUMERIC
from eyeground.readers.content import content_hash
from eyeground.report.cohort import Cohort
from eyeground.report.page import compile_report
from eyeground.report.people import PEOPLE_COLUMNS, call_list
from eyeground.report.tables import write_table
from eyeground.report.workbook import MOST_ROWS, MOST_ROWS_UNASKED, write_workbook
from eyeground.store.cases import Case
from eyeground.store.store import SETTINGS, Store
from eyeground.tasks.catalogue import TASKS
from eyeground.tasks.task import Task

EXPORTED_REVISIONS = "exported revisions"


def is_behind(store: Store) -> bool:
    """Whether graders have done something that the tables lack."""
    return store.grading.count() != (store.fact(EXPORTED_REVISIONS) or 0)


def prepare_export() -> None:
    """What an export needs before it has rows, which can be done while the workers make them."""
    compile_report()
    importlib.import_module("xlsxwriter")


def export_folder(store: Store, own: OwnFiles) -> Counter[str]:
    """Write them all, and count the rows by status."""
    cohort, threshold = Cohort(store.listing.count()), store.refer_above
    revisions = store.grading.count()
    carried, ours = store.cases.carried_columns(), list(COLUMNS)
    all_columns = [*ours[: ours.index("date") + 1], *carried, *ours[ours.index("date") + 1 :]]

    def table(name: str, columns: Iterable[str], rows: Iterable[Row]) -> None:
        """One without rows is not kept."""
        if (first := next(rows := iter(rows), None)) is None:
            own.remove(name)
        else:
            with own.open(name) as file:
                write_table(
                    file, list(columns), chain([first], rows), NUMERIC if columns is all_columns else ()
                )

    def corrected_row(case: Case) -> Row:
        if case.corrected_text:
            _follow_correction(store, own, case)
        return cohort.add(case.conclusion(threshold).row())

    table(layout.RESULTS_FILE, all_columns, map(corrected_row, store.cases.listed()))
    described = COLUMNS | {
        name: Column(name, "From the metadata table", False, source="metadata") for name in carried
    }
    definitions = list(column_rows(described[name] for name in all_columns))
    table(layout.COLUMNS_FILE, definitions[0], definitions)
    cases = store.cases.listed() if store.listing.count(corrected="yes") else ()
    table(
        layout.MODEL_RESULTS_FILE,
        all_columns,
        (case.conclusion(threshold, corrected=False).row() for case in cases),
    )
    for task in TASKS:
        if task.table:
            table(task.table.file, ("file", *task.table.columns), _own_rows(store, task))
    table(layout.PEOPLE_FILE, PEOPLE_COLUMNS, call_list(store.listing.briefs()))
    if cohort.statuses.total() <= (MOST_ROWS if store.fact(SETTINGS).get("excel") else MOST_ROWS_UNASKED):
        results = (case.conclusion(threshold).row() for case in store.cases.listed())
        sheets = {
            "results": (all_columns, results),
            "people": (list(PEOPLE_COLUMNS), call_list(store.listing.briefs())),
        }
        with own.open(layout.WORKBOOK_FILE) as file:
            write_workbook(file, sheets, carried)
    else:
        own.remove(layout.WORKBOOK_FILE)
    own.write(layout.RUN_FILE, json.dumps(store.fact("run"), indent=2).encode() + b"\n")
    own.write(layout.REPORT_FILE, report_of(store, cohort).encode())
    if not own.held:
        store.set_fact(EXPORTED_REVISIONS, revisions)
    store.set_fact("cohort", cohort.quantiles())
    return cohort.statuses


def _own_rows(store: Store, task: Task) -> Iterator[Row]:
    for case in map(store.cases.get, store.listing.ids(tag=f"has:{task.name}")):
        if value := store.result(case, corrected=False).findings.of(task):
            yield from ({"file": case.file} | row for row in task.table_rows(value))


def _follow_correction(store: Store, own: OwnFiles, case: Case) -> None:
    """Make a case's DICOM objects again after a grader's step. Without the original they are removed."""
    outputs = case.outputs
    key = dicom_key(case.metadata.context(store.refer_above), store.grading.latest(case.content).number)
    if not (outputs.dicom_key and outputs.stem) or outputs.dicom_key == key:
        return
    digests: dict[str, str] = {}
    with suppress(InputError, UnusablePath):
        if content_hash(case.source) == case.content:
            files = Hashed.all_of(dicom_of(case.source, store.result(case), outputs.stem))
            digests = {
                name: own.place(name, data, store.written.digest(name)) for name, data in files.items()
            }
    old = {name for name in outputs.names if name.startswith(f"{layout.DICOM_FOLDER}/")}
    with store.transaction():
        for name in old - digests.keys():
            own.remove(name)
        for name, digest in digests.items():
            store.written.record(name, digest, case.file, case.id)
        names = [*(name for name in outputs.names if name not in old), *digests]
        store.cases.set_outputs(
            case.id, replace(outputs, names=names, dicom_key=key if digests else outputs.dicom_key)
        )
