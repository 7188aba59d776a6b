"""What a result folder holds."""

import re
from pathlib import PurePath

STORE_FILE = "results.sqlite"
LOCK_FILE = "results.lock"
JOURNAL_FILE = "grading.jsonl"
LOG_FILE = "eyeground.log"
RUN_FILE = "run.json"
RESULTS_FILE = "results.csv"
MODEL_RESULTS_FILE = "model_results.csv"
COLUMNS_FILE = "columns.csv"
PEOPLE_FILE = "people.csv"
REPORT_FILE = "report.html"
MASKS_FOLDER = "masks"
DICOM_FOLDER = "dicom"
REVIEWED_FOLDER = "reviewed"

_OWN_PICTURE = re.compile(
    rf"({MASKS_FOLDER}/.+\.[a-z_]+(\.edited-\d+)?\.png|{DICOM_FOLDER}/.+\.(seg|sr)(\.edited-\d+)?\.dcm"
    rf"|{REVIEWED_FOLDER}/(images|masks)/.+)",
    re.DOTALL,
)


def is_own_picture(path_in_folder: PurePath) -> bool:
    """Whether Eyeground writes such a picture, which then is no input when the folder lies within one."""
    return bool(_OWN_PICTURE.fullmatch(path_in_folder.as_posix()))
