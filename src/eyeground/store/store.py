"""The store's parts, and what is done to several at once."""

import json
from pathlib import Path
from typing import Any

from eyeground.core.columns import Row
from eyeground.core.errors import DamagedStore, WrongCall
from eyeground.core.layout import STORE_FILE
from eyeground.pipeline.result import Result
from eyeground.store.analyses import Analyses, Analysis, MadeBy
from eyeground.store.cases import Case, Cases
from eyeground.store.database import STORE_FORMAT, Database, dumps, loads, stored_format
from eyeground.store.grading import Grading, Revision
from eyeground.store.listing import Listing
from eyeground.store.written import Written

SETTINGS = "settings"


class Store:
    """Use `with store.transaction():` around what must be written together."""

    def __init__(self, folder: Path, *, create: bool = False, file: str = STORE_FILE) -> None:
        """A folder of an older format must go through `mending.upgrade` first."""
        version = stored_format(folder) if file == STORE_FILE else None
        if version is None and not create:
            raise WrongCall(f"{folder} holds no results; make them with eyeground analyze")
        if version not in (None, STORE_FORMAT):
            raise DamagedStore(f"{folder} was replaced by one of an older format; start the command again")
        self.folder, self._db = folder, Database(folder / file)
        if version is None:
            self._db.create()
        self.transaction, self.close = self._db.transaction, self._db.close
        self.analyses, self.grading = Analyses(self._db), Grading(self._db, folder)
        self.cases, self.listing, self.written = Cases(self._db), Listing(self._db), Written(self._db)

    def fact(self, name: str) -> Any:
        text = self._db.one("SELECT value FROM facts WHERE name = ?", name)
        return text and json.loads(loads(text))

    def set_fact(self, name: str, value: Any) -> None:
        # The standard library also escapes the odd bytes of a path, which orjson refuses.
        self._db.run("REPLACE INTO facts VALUES (?, ?)", name, dumps(json.dumps(value)))

    @property
    def refer_above(self) -> float | None:
        return (self.fact(SETTINGS) or {}).get("refer_above")

    def row(self, case: Case, *, corrected: bool = True) -> Row:
        return case.conclusion(self.refer_above, corrected=corrected).row()

    def result(self, case: Case, *, corrected: bool = True) -> Result:
        made_by = MadeBy.from_text(case.made_by_text)
        findings = self.analyses.findings(case.content, made_by)
        result = Result(case.file, findings, made_by.tasks, case.metadata.context(self.refer_above))
        revision = self.grading.latest(case.content)
        return result.corrected_by(revision.correction) if corrected and revision.number else result

    def save_analysis(self, analysis: Analysis) -> None:
        self.analyses.save(analysis)
        self.apply_grading(analysis.content)

    def add_revision(self, content: str, revision: Revision) -> None:
        """Call `grading.copy_to_journal` once it is committed."""
        self.grading.add(content, revision)
        self.apply_grading(content)
        self.listing.put(self.cases.of_content(content), self.refer_above)

    def apply_grading(self, content: str) -> None:
        if (revision := self.grading.latest(content)).number and (made_by := self.analyses.made_by(content)):
            result = Result("", self.analyses.findings(content, made_by), made_by.tasks)
            self.analyses.set_corrected(content, result.corrected_by(revision.correction).summary)
