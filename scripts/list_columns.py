"""Rewrites the list at the end of docs/columns.md from the tasks' columns."""

from pathlib import Path

from eyeground.measure.vessels import VESSEL_GROUPS, vessel_column
from eyeground.pipeline.columns import COLUMNS
from eyeground.tasks.vessels import MEASURES

HEADING = "## Every column"


def column_list() -> str:
    by_group_and_zone = {
        vessel_column(group, measure, zone)
        for group in VESSEL_GROUPS
        for measure in MEASURES
        for zone in ("", "b", "c")
    }
    lines = [HEADING, "", "| Column | Definition |", "| --- | --- |"]
    for name, column in COLUMNS.items():
        stem = name.removesuffix("_dd").removesuffix("_um")
        if name not in by_group_and_zone and (stem == name or f"{stem}_px" not in COLUMNS):
            lines.append(f"| `{name}` | {column.definition} |")
    lines += ["", "| All vessels | Arteries in zone B, for example | Definition |", "| --- | --- | --- |"]
    for measure, definition in MEASURES.items():
        names = vessel_column("vessel", measure), vessel_column("artery", measure, "b")
        lines.append(f"| `{names[0]}` | `{names[1]}` | {definition} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    page = Path(__file__).parents[1] / "docs/columns.md"
    page.write_text(page.read_text("utf-8").partition(HEADING)[0] + column_list(), "utf-8")
