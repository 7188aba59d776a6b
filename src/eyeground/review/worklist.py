"""The list of cases: filtered, with the most urgent first."""

from collections.abc import Mapping
from typing import Any

from eyeground.batch.store import Store
from eyeground.core.errors import WrongCall

PAGE_SIZE = 50
SHOWN = "id, file, status, eye, date, refer, vcdr, glaucoma_probability, oct_diagnosis, signed_by"
FILTERS = {
    "refer": {"yes": "refer", "no": "NOT refer"},
    "status": {status: f"status = '{status}'" for status in ("ok", "ungradable", "unsupported", "error")},
    "quality": {
        "good": "quality >= 0.8",
        "fair": "quality >= 0.5 AND quality < 0.8",
        "poor": "quality < 0.5",
    },
    "diagnosis": {name: f"oct_diagnosis = '{name}'" for name in ("normal", "amd", "edema", "uncertain")}
    | {"glaucoma": "refer AND glaucoma_probability IS NOT NULL"},
    "reviewed": {"yes": "signed_by IS NOT NULL", "no": "signed_by IS NULL"},
}


def worklist_page(store: Store, query: Mapping[str, str]) -> dict[str, Any]:
    """The cases after the one called `after`, so that signing cases off never makes the next page skip any."""
    try:
        conditions = [options[query[name]] for name, options in FILTERS.items() if query.get(name)]
    except KeyError as error:
        raise WrongCall(f"there is no filter {error}") from error
    words = query.get("search", "").casefold().split()[:10]
    where = " AND ".join(["listed = 1", *conditions, *["instr(words, ?)"] * len(words)])
    (total,) = store.db.execute(f"SELECT count(*) FROM cases NOT INDEXED WHERE {where}", words).fetchone()
    last = store.db.execute(
        "SELECT urgency, urgency, file FROM cases WHERE file = ?", (query.get("after"),)
    ).fetchone()
    where += " AND (urgency < ? OR (urgency = ? AND file > ?))" if last else ""
    found = store.db.execute(
        f"SELECT {SHOWN} FROM cases WHERE {where} ORDER BY urgency DESC, file LIMIT {PAGE_SIZE}",
        [*words, *(last or ())],
    )
    cases = [dict(case) | {"fellow": fellow_eye(store, case["id"])} for case in found.fetchall()]
    return {"total": total, "cases": cases, "more": len(cases) == PAGE_SIZE}


def fellow_eye(store: Store, case: int) -> dict[str, Any] | None:
    """The best picture of the same kind of the person's other eye, from the same visit if there is one."""
    found = store.db.execute(
        "WITH own(own_patient, own_eye, own_date, own_kind) AS "
        "(SELECT patient, eye, date, kind FROM cases WHERE id = ?) "
        f"SELECT {SHOWN} FROM own JOIN cases INDEXED BY cases_by_patient ON patient = own_patient "
        "WHERE listed AND eye != own_eye AND (kind = 'oct') = (own_kind = 'oct') "
        "ORDER BY date IS own_date DESC, date DESC, status = 'ok' DESC, quality DESC LIMIT 1",
        (case,),
    ).fetchone()
    return dict(found) if found else None


def cases_of_person(store: Store, case: int) -> list[int]:
    patient = store.row(case).get("patient")
    return store.ids("patient = ?", "date, eye DESC, file", patient) if patient else [case]
