"""Getting a result folder ready for use."""

from pathlib import Path

from eyeground.batch.own_files import sole_writer
from eyeground.core import layout
from eyeground.core.errors import WrongCall
from eyeground.store.database import STORE_FORMAT, stored_format


def bring_to_format(folder: Path) -> bool:
    """Whether it was of an older format."""
    if stored_format(folder) in (None, STORE_FORMAT):
        return False
    from eyeground.store.mending import upgrade

    with sole_writer(folder):
        # Another command may have done it meanwhile.
        if stored_format(folder) != STORE_FORMAT:
            upgrade(folder)
    return True


def require_free(folder: Path) -> None:
    """Before the store is read, since that would wait for the other run's transaction."""
    if (folder / layout.LOCK_FILE).is_file():
        with sole_writer(folder):
            pass


def claim(folder: Path) -> None:
    if not (folder / layout.STORE_FILE).is_file():
        for name in (layout.RESULTS_FILE, layout.REPORT_FILE, layout.COLUMNS_FILE, layout.RUN_FILE):
            if (folder / name).exists():
                raise WrongCall(
                    f"{folder / name} exists and is not from a run in this folder; choose another --out"
                )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WrongCall(f"{folder} can't be made a folder: {error.strerror}") from error
