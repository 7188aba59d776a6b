"""The order in which a person should look at cases."""

from eyeground.core.columns import Row


def urgency(row: Row) -> float:
    """Higher comes first: likely disease, then what could not be graded, then the least certain of the rest."""
    chance = row.get("glaucoma_probability", 1 - float(row["p_normal"] or 0) if "p_normal" in row else None)
    if row.get("refer"):
        return 2.0 if chance is None else 2.0 + float(chance)
    if row["status"] != "ok":
        return -1.0
    interval = float(row.get("vcdr_high") or 0) - float(row.get("vcdr_low") or 0)
    return float(chance or 0) + 0.2 * interval + 0.1 * (1 - float(row.get("quality") or 0))
