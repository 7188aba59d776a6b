"""The list of cases: filtered, with the most urgent first."""

from collections.abc import Mapping
from typing import Any

from eyeground.store.store import Store

PAGE_SIZE = 50


def worklist_page(store: Store, query: Mapping[str, str]) -> dict[str, Any]:
    filters = {name: query.get(name, "") for name in ("refer", "status", "quality", "reviewed", "search")}
    filters["tag"] = query.get("diagnosis", "")
    entries = store.listing.page(filters, query.get("after"), PAGE_SIZE)
    cases = [entry | {"fellow": store.listing.fellow_eye(entry["id"])} for entry in entries]
    return {"total": store.listing.count(**filters), "cases": cases, "more": len(cases) == PAGE_SIZE}
