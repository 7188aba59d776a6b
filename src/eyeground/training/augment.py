"""What cameras and eyes differ in, drawn at random. Everything takes and gives 8-bit pixels."""

import cv2
import numpy as np

FREELY_TURNED, USUAL_TURN_DEG = 0.3, 25


def mostly_upright(rng: np.random.Generator, usual_deg: float = USUAL_TURN_DEG) -> float:
    """An angle in degrees. Most are about upright, as photographs are, and the others anything."""
    return rng.uniform(-1, 1) * (180 if rng.random() < FREELY_TURNED else usual_deg)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], cells: int) -> np.ndarray:
    """Noise of about unit spread that varies over `cells` cells a side."""
    return cv2.resize(
        rng.standard_normal((cells, cells), np.float32), shape[1::-1], interpolation=cv2.INTER_CUBIC
    )


def to_bytes(values: np.ndarray) -> np.ndarray:
    return (np.clip(values, 0, 255) + 0.5).astype(np.uint8)


def vary_colour(pixels: np.ndarray, rng: np.random.Generator, strength: float = 1.0) -> np.ndarray:
    """Another sensor, white balance, tone curve, exposure and uneven light."""
    mixing = np.eye(3) + strength * rng.normal(0, 0.07, (3, 3))
    greyness = strength * rng.uniform(-0.2, 0.4)
    mixing = (1 - greyness) * mixing + greyness / 3
    levels = np.linspace(0, 1, 256)[:, None]
    gamma = np.exp(strength * (rng.normal(0, 0.22) + rng.normal(0, 0.1, 3)))
    gain = np.exp(strength * (rng.normal(0, 0.18) + rng.normal(0, 0.1, 3)))
    haze = strength * rng.uniform(0, 0.35) * (rng.random() < 0.3)
    curve = (1 - haze) * gain * levels**gamma + haze * rng.uniform(0.3, 0.7, 3)
    mixed = cv2.transform(pixels, mixing)
    toned = cv2.LUT(mixed, (255 * curve).astype(np.float32)[:, None, :])
    light = np.exp(strength * rng.uniform(0, 0.16) * smooth_noise(rng, pixels.shape, 3))
    return cv2.convertScaleAbs(cv2.multiply(toned, cv2.merge([light] * 3)))


def vary_optics(pixels: np.ndarray, rng: np.random.Generator, worst_reduction: float = 2.0) -> np.ndarray:
    """Another focus, resolution, sharpening, noise and JPEG quality."""
    size = pixels.shape[1::-1]
    if rng.random() < 0.25:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 0.8 * worst_reduction))
    if rng.random() < 0.4:
        factor = 1 / rng.uniform(1.1, worst_reduction)
        pixels = cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    if rng.random() < 0.15:
        amount = rng.uniform(0.3, 1.2)
        pixels = cv2.addWeighted(pixels, 1 + amount, cv2.GaussianBlur(pixels, (0, 0), 1.5), -amount, 0)
    if rng.random() < 0.3:
        pixels = to_bytes(pixels + rng.uniform(0.5, 4) * rng.standard_normal(pixels.shape, np.float32))
    if rng.random() < 0.3:
        pixels = compress(pixels, int(rng.integers(50, 95)))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC)


def compress(pixels: np.ndarray, quality: int) -> np.ndarray:
    """The picture after a round trip through JPEG."""
    _, encoded = cv2.imencode(
        ".jpg", pixels[..., ::-1] if pixels.ndim == 3 else pixels, [cv2.IMWRITE_JPEG_QUALITY, quality]
    )
    decoded = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB if pixels.ndim == 3 else cv2.IMREAD_GRAYSCALE)
    return np.asarray(decoded)


def add_lesions(pixels: np.ndarray, rng: np.random.Generator, largest_px: float) -> np.ndarray:
    """Ragged bright and dark patches, like exudates, atrophy and haemorrhages."""
    values = pixels.astype(np.float32)
    for _ in range(rng.integers(1, 4)):
        cells = int(np.clip(pixels.shape[0] / log_uniform(rng, largest_px / 8, largest_px), 3, 96))
        texture = smooth_noise(rng, pixels.shape, cells) + 0.3 * smooth_noise(rng, pixels.shape, 3 * cells)
        cluster = 0.7 * smooth_noise(rng, pixels.shape, 3)
        opacity = np.clip((texture + cluster - rng.uniform(1.3, 2.3)) * rng.uniform(1, 5), 0, 1)
        bright = rng.random() < 0.5
        tint = np.array([0.25, 0.6, 0.4] if bright else [-0.2, -0.45, -0.3]) * rng.uniform(0.4, 1.3)
        values *= 1 + opacity[..., None] * tint.astype(np.float32)
    return to_bytes(values)
