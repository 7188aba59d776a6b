"""Who made the public data sets, and on what terms, for the model cards."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from eyeground.datasets.manifest import Sample

CC_BY = "CC BY 4.0"
RESEARCH = "research use"
CITE = "citation requested"
UNKNOWN = "no terms found"

# Keyed by name and row count, so that a user's own folder of the same name is not credited to others.
PUBLIC_SETS = {
    ("acrima", 705): ("ACRIMA: Diaz-Pinto et al., BioMed Eng OnLine 2019", CC_BY),
    ("chase_db1", 28): ("CHASE_DB1: Fraz et al., IEEE TBME 2012", CC_BY),
    ("csdi", 166): ("CSDI: Xie et al. 2025", "CC BY or CC BY-NC"),
    ("cups100", 100): ("origin and annotator not stated", UNKNOWN),
    ("drishti_gs", 101): ("Drishti-GS: Sivaswamy et al., ISBI 2014", UNKNOWN),
    ("drive", 40): ("DRIVE: Staal et al., IEEE TMI 2004; Hu et al., MICCAI 2013", RESEARCH),
    ("eyeq", 382): ("EyeQ: Fu et al., MICCAI 2019, on EyePACS images", "non-commercial"),
    ("fives", 19): ("FIVES: Jin et al., Sci Data 2022", CC_BY),
    ("hrf", 45): ("HRF: Budai et al. 2013; Hemelings et al., CMIG 2019", CC_BY),
    ("idrid", 407): ("IDRiD: Porwal et al., Data 2018", CC_BY),
    ("iostar", 30): ("IOSTAR: Zhang et al., IEEE TMI 2016", RESEARCH),
    ("kermany", 1000): ("Kermany et al., Cell 2018", CC_BY),
    ("mexico_fundus", 80): ("Hughes Cano et al., UNAM", CITE),
    ("mexico_oct", 410): ("Hughes Cano et al., UNAM", CITE),
    ("odir", 2282): ("ODIR-2019, Peking University", UNKNOWN),
    ("ords", 108): ("ORDS: Sarhan et al., ACCV 2020", CITE),
    ("orvs", 49): ("ORVS: Sarhan et al., ICPR 2020", CITE),
    ("refuge", 600): ("REFUGE: Orlando et al., Med Image Anal 2020", RESEARCH),
    ("refuge_crops", 321): ("REFUGE: Orlando et al., Med Image Anal 2020", RESEARCH),
}


def describe_data(samples: Sequence[Sample], trained_on: Sequence[Sample]) -> list[dict[str, Any]]:
    """One entry for each data set that a model learnt from."""
    rows = Counter(sample.dataset for sample in samples)
    entries = []
    for name, images in Counter(sample.dataset for sample in trained_on).items():
        credit, terms = PUBLIC_SETS.get((name, rows[name]), ("the trainer's own data", "not stated"))
        entries.append({"name": name, "images": images, "credit": credit, "terms": terms})
    return entries
