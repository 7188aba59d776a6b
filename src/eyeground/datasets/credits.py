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
    ("malaysia", 596): ("Rahim, Palade, Shuttleworth and Jayne 2016", "academic use with attribution"),
    ("mexico_clinic", 190): ("Hughes Cano et al., UNAM", CITE),
    ("mexico_fundus", 80): ("Hughes Cano et al., UNAM", CITE),
    ("mexico_oct", 410): ("Hughes Cano et al., UNAM", CITE),
    ("octdl", 983): ("OCTDL: Kulyabin et al., Sci Data 2024", CC_BY),
    ("octid", 285): ("OCTID: Gholami et al., Comput Electr Eng 2020", CITE),
    ("odir", 2282): ("ODIR-2019, Peking University", UNKNOWN),
    ("ords", 108): ("ORDS: Sarhan et al., ACCV 2020", CITE),
    ("orvs", 49): ("ORVS: Sarhan et al., ICPR 2020", CITE),
    ("refuge", 600): ("REFUGE: Orlando et al., Med Image Anal 2020", RESEARCH),
    ("refuge_crops", 321): ("REFUGE: Orlando et al., Med Image Anal 2020", RESEARCH),
    ("wide_field", 66): ("Hughes Cano et al., UNAM; the examples of the UWAFA-GAN paper", UNKNOWN),
}


def describe_data(samples: Sequence[Sample], trained_on: Sequence[Sample]) -> list[dict[str, Any]]:
    """One entry for each data set that a model learnt from."""
    rows = Counter(sample.dataset for sample in samples)
    entries = []
    for name, images in Counter(sample.dataset for sample in trained_on).items():
        credit, terms = PUBLIC_SETS.get((name, rows[name]), ("the trainer's own data", "not stated"))
        entries.append({"name": name, "images": images, "credit": credit, "terms": terms})
    return entries


def merge_data(*stages: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each data set once, with the most images that any stage of training took from it."""
    entries = sorted((entry for stage in stages for entry in stage), key=lambda entry: entry["images"])
    return sorted(
        {(entry["name"], entry["credit"]): entry for entry in entries}.values(),
        key=lambda entry: entry["name"],
    )
