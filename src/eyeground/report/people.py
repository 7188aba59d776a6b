"""One row for each person and visit."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from eyeground.core.columns import Row

SIDES = {"L": "left", "R": "right"}
FROM_PHOTOGRAPH = ("file", "vcdr", "glaucoma_probability")
BY_EYE = (*FROM_PHOTOGRAPH, "vcdr_change", "vcdr_change_since", "oct_file", "oct_diagnosis")
PEOPLE_COLUMNS = (
    *("patient", "date", "refer", "worse_eye", "worse_vcdr", "worse_glaucoma_probability", "vcdr_difference"),
    *(f"{side}_{name}" for side in SIDES.values() for name in BY_EYE),
    *("files", "files_without_eye"),
)


def visits(rows: Iterable[Row]) -> Iterator[Row]:
    """From one person's rows, in the order of their dates."""
    last_measured: dict[str, Row] = {}
    for date, group in groupby(rows, key=lambda row: row.get("date")):
        files = list(group)
        unplaced = [row for row in files if "eye" not in row]
        visit: Row = {
            "patient": files[0]["patient"],
            "date": date,
            "files": len(files),
            "files_without_eye": len(unplaced),
        }
        photographs, scans = _best_by_eye(files, is_scan=False), _best_by_eye(files, is_scan=True)
        for eye, row in photographs.items():
            visit |= {f"{SIDES[eye]}_{name}": row.get(name) for name in FROM_PHOTOGRAPH}
            if date and "vcdr" in row:
                if before := last_measured.get(eye):
                    visit[f"{SIDES[eye]}_vcdr_change"] = round(
                        _number(row, "vcdr") - _number(before, "vcdr"), 6
                    )
                    visit[f"{SIDES[eye]}_vcdr_change_since"] = before["date"]
                last_measured[eye] = row
        for eye, row in scans.items():
            visit |= {
                f"{SIDES[eye]}_oct_file": row["file"],
                f"{SIDES[eye]}_oct_diagnosis": row.get("oct_diagnosis"),
            }
        graded = [row for row in photographs.values() if "vcdr" in row]
        if len(graded) == 2:
            worse = max(graded, key=lambda row: (_number(row, "glaucoma_probability"), _number(row, "vcdr")))
            visit |= {f"worse_{name}": worse.get(name) for name in ("eye", "vcdr", "glaucoma_probability")}
            visit["vcdr_difference"] = round(abs(_number(graded[0], "vcdr") - _number(graded[1], "vcdr")), 6)
        # A failed shot of an unknown eye counts unless both eyes have a good one.
        doubtful = [
            row for row in unplaced if row["status"] == "ok" or row.get("kind") == "oct" or len(graded) < 2
        ]
        overruled = [row for row in files if row.get("grade") not in (None, "ungradable")]
        verdicts = [
            row["refer"]
            for row in (*photographs.values(), *scans.values(), *doubtful, *overruled)
            if "refer" in row
        ]
        yield visit | {"refer": any(verdicts) if verdicts else None}


def _best_by_eye(rows: list[Row], is_scan: bool) -> dict[str, Row]:
    """The best photograph of each eye, but its worst scan: scans of one eye show different places."""

    def merit(row: Row) -> tuple[object, ...]:
        if is_scan:
            return row["status"] == "ok", bool(row.get("refer")), -_number(row, "p_normal")
        return (
            "vcdr" in row and row.get("grade") != "ungradable",
            _number(row, "disc_quality"),
            _number(row, "quality"),
        )

    fitting = [row for row in rows if "eye" in row and "kind" in row and (row["kind"] == "oct") == is_scan]
    return {str(row["eye"]): row for row in sorted(fitting, key=merit)}


def _number(row: Row, name: str) -> float:
    return float(row.get(name) or 0)
