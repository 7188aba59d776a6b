"""The retina gets no probability from a picture that may not be the whole of an ordinary photograph."""

import numpy as np
import pytest
from pictures import photograph
from PIL import Image

from eyeground import analyze
from eyeground.training.lesions import add_dust


@pytest.mark.parametrize("part", [(slice(130, 470), slice(60, 230)), (slice(360, 520), slice(170, 430))])
def test_a_part_without_the_fovea_is_not_read(part):
    found = analyze(photograph()[part], tasks="retina")
    assert found.row.get("retina_probability") is None
    assert found.status != "ok" or "retina" in found.reason


def test_dust_on_the_sensor_is_no_sign_of_disease():
    dusty = (add_dust(photograph(512), 512, np.random.default_rng(seed)) for seed in range(4))
    assert max(analyze(pixels, tasks="retina").retina_probability for pixels in dusty) < 0.03


def test_half_a_crop_of_the_disc_is_not_read(data):
    pixels = np.array(Image.open(data / "acrima/images/Im125.jpg"))
    found = analyze(pixels[:, : len(pixels) // 2], tasks="retina")
    assert (found.row.get("retina_probability"), "a part of a photograph" in found.reason) == (None, True)


def test_a_crop_with_a_piece_of_the_rim_is_a_crop(data):
    found = analyze(data / "acrima/images/Im383.jpg", tasks="retina")
    assert (found.kind, found.row.get("retina_probability")) == ("disc_crop", None)


def test_a_poor_photograph_keeps_its_probability_only_for_plain_disease(data):
    diseased, healthy = (
        analyze(data / f"eyeq/images/{name}.jpg", tasks="disc,retina")
        for name in ("10976_left", "10623_left")
    )
    assert max(diseased.quality, healthy.quality) < 0.3
    assert (diseased.refer_for, diseased.retina_probability > 0.6) == ("retina;retake", True)
    assert (healthy.refer_for, healthy.retina_probability, healthy.status) == ("retake", None, "ungradable")
