"""What the vessel columns mean."""

from eyeground.core.columns import Column
from eyeground.measure.vessel_columns import IN_THE_MACULA, VESSEL_GROUPS, vessel_column

CALIBRES = {
    "crae_px": "Central retinal artery equivalent: Knudtson's six widest, each by its chance to be an artery, "
    "averaged over rings in zone B",
    "crve_px": "Central retinal vein equivalent, in the same way",
    "avr": "CRAE over CRVE",
    "crae_temporal_px": "CRAE of the four widest in zone B's temporal half, which a disc near the edge leaves in view",
    "crve_temporal_px": "CRVE of that half",
    "avr_temporal": "AVR of that half",
    "crae_zone_c_px": "CRAE over rings in zone C",
    "crve_zone_c_px": "CRVE over rings in zone C",
    "avr_zone_c": "AVR in zone C",
    "arcade_angle_deg": "Angle at the disc's centre between the upper and lower temporal arcades",
    "softness": "How far the wide vessels' edges are spread, in thousandths of the field: about 1 in a sharp picture",
    "zone_b_in_view": "The share of zone B, 1 to 1.5 disc diameters from the disc's centre, that the picture shows",
    "zone_b_temporal_in_view": "The same of its half that faces the fovea",
    "zone_c_in_view": "The same of zone C, 1 to 2.5 disc diameters from the disc's centre",
    "macula_in_view": "The same of the macula, within 1.5 disc diameters of the fovea",
}
#: Measured for all vessels, arteries and veins, in the whole field and in zones B and C, and some in the macula.
MEASURES = {
    "density": "Share of the area that they cover",
    "fractal_dimension": "Box-counting dimension of the centrelines, with boxes of 1/128 to 1/8 of the field",
    "tortuosity": "Arc over chord of the segments between junctions: the median by length, outside the disc",
    "mean_tortuosity": "Arc over chord of whole vessels: the mean by length, outside the disc",
    "length_px": "Total length of the centrelines",
    "width_px": "Mean width of the wider vessels, at half the depth of the picture's profile and less its blur",
    "curvature_per_dd": "Mean absolute curvature in radians, outside the disc",
    "tortuosity_density_per_dd": "Grisan's tortuosity density, weighted by length, outside the disc",
    "bifurcations": "Number of bifurcations outside the disc",
    "bifurcation_angle_deg": "Median angle between the two branches of a bifurcation",
}
TITLES = {
    "avr": "Artery-to-vein ratio",
    "vessel_density": "Vessel density",
    "fractal_dimension": "Fractal dimension",
    "tortuosity": "Tortuosity",
}
BY_GROUP_AND_REGION = {
    vessel_column(group, name, region): f"{who}, {where}. {text}"
    for region, where in (
        ("", "whole field"),
        ("zone_b", "zone B"),
        ("zone_c", "zone C"),
        ("macula", "macula"),
    )
    for group, who in zip(VESSEL_GROUPS, ("All vessels", "Arteries", "Veins"), strict=True)
    for name, text in MEASURES.items()
    if region != "macula" or name in IN_THE_MACULA
}
VESSEL_COLUMNS = tuple(
    Column(name, text, title=TITLES.get(name, "")) for name, text in (CALIBRES | BY_GROUP_AND_REGION).items()
)
