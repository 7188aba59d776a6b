"""Square pictures that are neither an ordinary fundus photograph nor a B-scan.

Everyday pictures are also given a fundus's colours and round field, so that only anatomy tells them apart.
"""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np

from eyeground.readers.pictures import read_picture
from eyeground.training.augment import log_uniform, smooth_noise, to_bytes

#: Pictures that come with scikit-image. Its astronaut, page and rocket are kept for the tests.
EVERYDAY = (
    *("brick.png", "camera.png", "cell.png", "chelsea.png", "clock_motion.png", "coffee.png", "coins.png"),
    *("color.png", "grass.png", "gravel.png", "hubble_deep_field.jpg", "ihc.png", "logo.png", "moon.png"),
    *("motorcycle_left.png", "phantom.png", "text.png"),
)
FUNDUS_COLOUR = np.array([1.0, 0.5, 0.25])


def everyday_pictures() -> list[np.ndarray]:
    return [read_picture(Path(str(files("skimage.data") / name))).pixels for name in EVERYDAY]


def draw_impostor(fundus: np.ndarray, everyday: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Of the size of `fundus`, an overview from which the nearest look-alikes are made."""
    size, choice = len(fundus), rng.random()
    if choice < 0.1:
        return _angiogram(fundus, rng)
    if choice < 0.18:
        return _ultra_widefield(fundus, rng)
    if choice < 0.38:
        pixels = _outer_eye(size, rng)
    elif choice < 0.44:
        pixels = _document(size, rng)
    elif choice < 0.52:
        pixels = _shapes(size, rng)
    elif choice < 0.58:
        pixels = _texture(size, rng)
    else:
        pixels = _detail(everyday[int(rng.integers(len(everyday)))], size, rng)
        pixels = pixels[..., rng.permutation(3)] if rng.random() < 0.3 else pixels
        if rng.random() < 0.3:
            pixels = to_bytes(pixels.mean(axis=2, keepdims=True) * FUNDUS_COLOUR * rng.uniform(0.8, 1.6, 3))
    return pixels * _ellipse(size, 0.5, 0.5)[..., None] if rng.random() < 0.3 else pixels


def _detail(pixels: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    side = min(pixels.shape[:2]) * rng.uniform(0.3, 1.1)
    centre = np.array(pixels.shape[1::-1]) * rng.uniform(0.35, 0.65, 2)
    matrix = cv2.getRotationMatrix2D(tuple(centre), rng.choice([0, rng.uniform(0, 360)]), size / side)
    matrix[:, 2] += size / 2 - centre
    return cv2.warpAffine(pixels, matrix, (size, size), borderMode=cv2.BORDER_REFLECT)


def _angiogram(fundus: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Bright vessels on grey, often with a screen's tint."""
    green = fundus[..., 1].astype(np.float32)
    inside = (fundus.max(axis=2) > 0).astype(np.float32)
    background = cv2.GaussianBlur(green, (0, 0), 5) / (cv2.GaussianBlur(inside, (0, 0), 5) + 1e-3)
    dye = rng.uniform(0.4, 1.1) * background + rng.uniform(3, 9) * np.maximum(background - green, 0)
    return to_bytes((dye * inside)[..., None] * rng.uniform(0.85, 1.15, 3))


def draw_wide_field(fundus: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A true-colour wide-field photograph in this camera's colours, so that only its scale marks it."""
    return _widened(fundus, rng) * _ellipse(len(fundus), 0.5, 0.5)[..., None]


def _widened(fundus: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    size = len(fundus)
    x, y = np.meshgrid(*[np.linspace(-1, 1, size, dtype=np.float32)] * 2)
    radius = np.hypot(x, y) + 1e-6
    stretch = 0.46 * size * np.tanh(radius * rng.uniform(3.2, 5)) / radius
    return cv2.remap(
        cv2.blur(fundus, (3, 3)), size / 2 + x * stretch, size / 2 + y * stretch, cv2.INTER_LINEAR
    )


def _ultra_widefield(fundus: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The posterior pole small in the middle of a wide oval, in two laser colours, behind lids and lashes."""
    size, pixels = len(fundus), _widened(fundus, rng)
    colours = np.array([rng.uniform(0.4, 1), rng.uniform(0.9, 1.6), rng.choice([0.05, rng.uniform(0, 1)])])
    mottle = 1 + 0.15 * smooth_noise(rng, pixels.shape, 5) + 0.04 * smooth_noise(rng, pixels.shape, 50)
    pixels = to_bytes(pixels * colours * mottle[..., None])
    lid = _ellipse(size, rng.uniform(0.47, 0.65), rng.uniform(0.3, 0.46))
    pixels[~lid] = rng.uniform(0, 1) * colours * 90
    for left in rng.uniform(0, size, rng.integers(0, 30)):
        tip = (round(left + rng.normal(0, 8)), round(size * rng.uniform(0.65, 0.9)))
        cv2.line(pixels, (round(left), size), tip, (rng.uniform(0, 150) * colours).tolist(), 2, cv2.LINE_AA)
    return np.ascontiguousarray(pixels[:: rng.choice([-1, 1])])


def _outer_eye(size: int, rng: np.random.Generator) -> np.ndarray:
    """From a portrait's eye to a slit lamp's, where a red conjunctiva or the pupil's reflex fills the picture."""
    skin = np.array([230, 170, 140]) * rng.uniform(0.25, 1.05) * np.exp(rng.normal(0, 0.1, 3))
    pixels = to_bytes(skin * (1 + 0.12 * smooth_noise(rng, (size, size), 4))[..., None])
    eye = np.full_like(pixels, to_bytes(rng.uniform(150, 240) * np.array([1, 0.92, 0.88])))
    eye = to_bytes(eye * (1 - rng.uniform(0, 0.55) * (rng.random() < 0.5) * np.array([0.1, 1, 1])))
    for _ in range(rng.integers(0, 60)):
        path = rng.uniform(0, size, 2) + np.cumsum(rng.normal(rng.normal(0, 3, 2), 2.5, (12, 2)), axis=0)
        cv2.polylines(eye, [path.astype(np.int32)], False, (170, 50, 45), 1, cv2.LINE_AA)
    middle = tuple(np.round(size * rng.normal(0.5, 0.08, 2)).astype(int).tolist())
    iris = size * rng.uniform(0.14, 0.55)
    colour = np.array([[110, 65, 35], [90, 120, 150], [60, 35, 25], [110, 120, 80]])[rng.integers(4)]
    cv2.circle(eye, middle, round(iris), colour.tolist(), -1, cv2.LINE_AA)
    for angle in rng.uniform(0, 2 * np.pi, 90):
        tip = np.round(middle + 0.93 * iris * np.array([np.cos(angle), np.sin(angle)])).astype(int)
        cv2.line(eye, middle, tip.tolist(), (colour * rng.uniform(0.6, 1.5)).tolist(), 1, cv2.LINE_AA)
    pupils = np.array([(200, 80, 30), (10, 10, 10), (10, 10, 10), (170, 170, 160), (190, 140, 60)])
    pupil = (pupils[rng.integers(len(pupils))] * rng.uniform(0.6, 1.2)).tolist()
    cv2.circle(eye, middle, round(iris * rng.uniform(0.2, 0.85)), pupil, -1, cv2.LINE_AA)
    cv2.circle(
        eye, (middle + rng.integers(-12, 12, 2)).tolist(), int(rng.integers(2, 8)), (255, 255, 255), -1
    )
    opening = _ellipse(size, iris / size * rng.uniform(2, 2.8), iris / size * rng.uniform(0.8, 1.2))
    pixels[opening] = eye[opening]
    for left in rng.uniform(0, size, rng.integers(0, 50)):
        root = np.array([left, opening[:, int(left)].argmax()])
        tip = root + rng.normal((0, -0.1), 0.04) * size
        cv2.line(pixels, root.astype(int).tolist(), tip.astype(int).tolist(), (25, 18, 15), 1, cv2.LINE_AA)
    flash = np.exp(rng.uniform(0, 0.4) * smooth_noise(rng, pixels.shape, 3))[..., None]
    tint = FUNDUS_COLOUR ** rng.uniform(0, 1) if rng.random() < 0.4 else 1
    return cv2.GaussianBlur(to_bytes(pixels * flash * tint), (0, 0), log_uniform(rng, 0.4, 4))


def _document(size: int, rng: np.random.Generator) -> np.ndarray:
    paper, ink = rng.uniform(200, 255, 3), rng.uniform(0, 90, 3)
    paper, ink = (paper, ink) if rng.random() < 0.8 else (ink, paper)
    page = np.full((2 * size, 2 * size, 3), paper, np.uint8)
    line = int(rng.integers(10, 50))
    for row in range(line, 2 * size, line):
        text = "".join(map(chr, rng.choice([32] * 6 + list(range(97, 123)), rng.integers(0, 70))))
        cv2.putText(
            page, text, (int(rng.integers(5, 40)), row), cv2.FONT_HERSHEY_SIMPLEX, line / 40, ink.tolist()
        )
    return cv2.resize(page, (size, size), interpolation=cv2.INTER_AREA)


def _shapes(size: int, rng: np.random.Generator) -> np.ndarray:
    """Overlapping blobs and bars of all sizes, which is how everyday scenes look to a small network."""
    pixels = np.full((size, size, 3), rng.uniform(0, 255, 3), np.uint8)
    tint = FUNDUS_COLOUR if rng.random() < 0.4 else np.ones(3)
    for _ in range(round(log_uniform(rng, 1, 150))):
        start, end = rng.integers(0, size, (2, 2)).tolist()
        colour, width = (tint * rng.uniform(30, 255, 3)).tolist(), round(log_uniform(rng, 2, size / 3))
        cv2.line(pixels, start, start if rng.random() < 0.6 else end, colour, width, cv2.LINE_AA)
    return pixels


def _texture(size: int, rng: np.random.Generator) -> np.ndarray:
    cells = round(log_uniform(rng, 2, size))
    noise = np.dstack([smooth_noise(rng, (size, size), cells) for _ in range(3)])
    return to_bytes(rng.uniform(0, 255, 3) + log_uniform(rng, 1, 70) * noise @ rng.uniform(0, 0.8, (3, 3)))


def _ellipse(size: int, across: float, down: float) -> np.ndarray:
    offsets = (np.arange(size) + 0.5) / size - 0.5
    return (offsets / across) ** 2 + (offsets[:, None] / down) ** 2 < 1
