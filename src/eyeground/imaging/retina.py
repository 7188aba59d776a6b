"""Finding the retina in a B-scan and bringing it to one shape and contrast."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

SURVEY_SIZE = (128, 192)
# The straightened strip is this many times as high as the bright band of retina and inner choroid.
STRIP_BANDS = 2.7
# People are shown more than the strip, so that a high detachment stays whole.
SHOWN_STRIPS = 1.3
# JPEG's ripples reach a few grey levels, and up to a block into a black bar.
BAR_LEVEL, JPEG_BLOCK = 3, 8
WHITE = 235


@dataclass(frozen=True, eq=False)
class Retina:
    """The retina's band in a scan, in the scan's pixels."""

    #: The scan with white corners blanked.
    scan: np.ndarray
    left: float
    right: float
    #: Polynomial of the band's middle row, over -1 at `left` to 1 at `right`.
    middle: np.ndarray
    strip_height: float
    black: float
    white: float
    #: The band's brightness above the background, in units of the speckle's spread.
    contrast_to_noise: float

    def strip(self, width: int, height: int) -> np.ndarray:
        """The band straightened, in 8 bits from the vitreous (0) to the brightest layers (about 200)."""
        steps = np.array([(self.right - self.left) / width, self.strip_height / height])
        shrink = np.minimum(1 / steps, 1)
        size = np.maximum(np.round(shrink * self.scan.shape[::-1]).astype(int), 1)
        reduced = cv2.resize(self.scan, tuple(size), interpolation=cv2.INTER_AREA)
        across = (np.arange(width) + 0.5) / width
        x = self.left + across * (self.right - self.left)
        middle = np.polyval(self.middle, 2 * across - 1)
        below = (np.arange(height)[:, None] + 0.5 - height / 2) * steps[1]
        x_scale, y_scale = size / self.scan.shape[::-1]
        columns = np.tile((x * x_scale - 0.5).astype(np.float32), (height, 1))
        rows = (middle * y_scale - 0.5).astype(np.float32) + (below * y_scale).astype(np.float32)
        straight = cv2.remap(reduced, columns, rows, cv2.INTER_LINEAR, borderValue=(self.black,))
        levels = np.clip((np.arange(256) - self.black) * 200 / (self.white - self.black), 0, 255)
        return cv2.LUT(straight, levels.astype(np.uint8))

    def unstraighten(self, values: np.ndarray, width: int, height: int) -> np.ndarray:
        """A map over the strip, laid back on the whole scan at a size of `width` by `height`."""
        x = (np.arange(width) + 0.5) * self.scan.shape[1] / width
        y = (np.arange(height)[:, None] + 0.5) * self.scan.shape[0] / height
        across = (x - self.left) / (self.right - self.left)
        down = (y - np.polyval(self.middle, 2 * across - 1)) / self.strip_height + 0.5
        columns = np.broadcast_to(across, down.shape) * values.shape[1] - 0.5
        rows = down * values.shape[0] - 0.5
        return cv2.remap(values, columns.astype(np.float32), rows.astype(np.float32), cv2.INTER_LINEAR)

    def blanked(self, width: int, height: int) -> np.ndarray:
        """The scan at that size, black away from the retina, where exports burn in names and dates."""
        band = replace(self, strip_height=SHOWN_STRIPS * self.strip_height).unstraighten(
            np.ones((256, 256), np.uint8), width, height
        )
        return cv2.resize(self.scan, (width, height), interpolation=cv2.INTER_AREA) * band

    def between(self, start: float, end: float) -> Retina:
        """The part from `start` to `end`, as shares of the width."""
        width = self.right - self.left
        middle = np.poly1d(self.middle)(np.poly1d([end - start, start + end - 1])).coeffs
        return replace(self, left=self.left + start * width, right=self.left + end * width, middle=middle)


def strip_input(strip: np.ndarray) -> np.ndarray:
    """A strip as the network takes it."""
    return (strip[None].astype(np.float32) - 60) / 60


def find_retina(scan: np.ndarray) -> Retina | None:
    """None where the scan shows no bright band."""
    upper, lower = _rows_between_bars(scan)
    inside = _without_white_islands(_without_white_margins(scan[upper:lower]))
    scan = inside if len(inside) == len(scan) else np.vstack([scan[:upper], inside, scan[lower:]])
    survey = cv2.resize(inside, SURVEY_SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
    first, last = _scan_columns(survey)
    survey = survey[:, first:last]
    smooth = cv2.GaussianBlur(survey, (0, 0), 1.5)
    if np.count_nonzero(smooth > 1) < 0.05 * smooth.size:
        return None
    black, white = _quantile(smooth, 0.25), _quantile(smooth.max(axis=0), 0.5)
    if white - black < 12:
        return None
    signal = np.clip((smooth - black) / (white - black) - 0.3, 0, 0.7) ** 2
    strength = signal.sum(axis=0)
    present = np.flatnonzero(strength > 0.1 * _quantile(strength, 0.5))
    start, end = int(present[0]), int(present[-1]) + 1
    if end - start < 16:
        return None
    smooth, signal = smooth[:, start:end], signal[:, start:end]
    middle = _fit_middle(signal)
    top, bottom, black = _band(smooth, middle, black, white)
    middle[-1] += top + 0.3 * (bottom - top)

    x_step, y_step = inside.shape[1] / SURVEY_SIZE[0], len(inside) / SURVEY_SIZE[1]
    left, right = (first + start) * x_step, (first + end) * x_step
    detail = cv2.resize(
        inside[:, round(left) : max(round(right), round(left) + 1)], (256, 256), interpolation=cv2.INTER_AREA
    )
    speckle = cv2.mean(cv2.absdiff(detail[:, 1:], detail[:, :-1]))[0] + 0.5
    height = STRIP_BANDS * (bottom - top) * y_step
    middle = np.polyadd(middle * y_step, upper)
    return Retina(scan, left, right, middle, height, black, 1.15 * white, (white - black) / speckle)


def _without_white_margins(scan: np.ndarray) -> np.ndarray:
    """Exports fill what registration turned out of the frame with white."""
    white = (scan > WHITE).view(np.uint8)
    if white[[0, -1]].sum() + white[:, [0, -1]].sum() < 0.1 * min(scan.shape):
        return scan
    # A saturated layer of the retina also runs in from the side, but is thinner than a margin is tall.
    tall = cv2.morphologyEx(white, cv2.MORPH_OPEN, np.ones((len(scan) // 8 + 1, 1), np.uint8))
    runs = _runs_from_edges(white) | _runs_from_edges(tall.T).T
    margin = cv2.dilate(runs.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    rest = scan[::4, ::4][~margin[::4, ::4]]
    return np.where(margin, np.uint8(np.quantile(rest, 0.3) if rest.size else 0), scan)


def _without_white_islands(scan: np.ndarray) -> np.ndarray:
    """White margins that a black frame has parted from the edge. Unlike a saturated layer, they lie in the dark."""
    white = (scan[::2, ::2] > 235).view(np.uint8)
    if cv2.countNonZero(white) < 0.002 * white.size:
        return scan
    _, parts, stats, _ = cv2.connectedComponentsWithStats(white)
    for part in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] > 0.001 * white.size) + 1:
        near, far = (
            cv2.dilate((parts == part).view(np.uint8), np.ones((size, size), np.uint8)) for size in (3, 7)
        )
        around = scan[::2, ::2][far > near]
        if around.size and np.quantile(around, 0.8) < 70:
            margin = cv2.resize(near, scan.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
            scan = np.where(margin, np.uint8(np.median(around)), scan)
    return scan


def _runs_from_edges(white: np.ndarray) -> np.ndarray:
    return np.logical_and.accumulate(white) | np.logical_and.accumulate(white[::-1])[::-1]


def _rows_between_bars(scan: np.ndarray) -> tuple[int, int]:
    """Black bars that frame a scan would be taken for its darkest level, and its vitreous for retina.

    At a bar's edge dim noise or a white margin sets in across the whole width, unlike in a black vitreous.
    """
    coarse = scan[:, ::4]
    lit = np.flatnonzero(coarse.max(axis=1) > BAR_LEVEL)
    if not len(lit) or not 4 * JPEG_BLOCK < lit[-1] - lit[0] < 0.8 * len(scan):
        return 0, len(scan)
    upper, lower = int(lit[0]), int(lit[-1]) + 1
    edge = coarse[upper : upper + JPEG_BLOCK + 4]
    is_dim_or_white = (edge < 0.4 * coarse.max()) | (edge > WHITE)
    is_framed = (edge.max(axis=0) > BAR_LEVEL).mean() > 0.5 and is_dim_or_white.mean() > 0.85
    return (upper + JPEG_BLOCK, lower - JPEG_BLOCK) if is_framed else (0, len(scan))


def _scan_columns(survey: np.ndarray) -> tuple[int, int]:
    """The columns left after a fundus picture at either side, which is lit from top to bottom."""
    floor = _ranked(np.sort(np.ascontiguousarray(survey.T)).T, 0.3)
    count = len(floor)
    splits = np.arange(count // 10, count - count // 10)
    before = np.cumsum(floor)[splits - 1] / splits
    after = (floor.sum() - before * splits) / (count - splits)
    best = int(((before - after) ** 2 * splits * (count - splits)).argmax())
    split, dim, bright = int(splits[best]), *sorted((before[best], after[best]))
    if bright < 1.6 * dim + 16:
        return 0, count
    if before[best] > after[best]:
        return (split + 1, count) if split < 0.6 * count else (0, count)
    return (0, split - 1) if split > 0.4 * count else (0, count)


def _fit_middle(signal: np.ndarray) -> np.ndarray:
    """A parabola through the bright band: stiff enough to leave a lesion its shape, and to ignore labels."""
    rows = np.arange(len(signal), dtype=np.float32) + 0.5
    powers = np.vander(np.linspace(-1, 1, signal.shape[1]), 3)

    def fitted(counted: np.ndarray) -> np.ndarray:
        strength = counted.sum(axis=0) + 1e-6
        weighted = powers.T * (np.minimum(strength / _quantile(strength, 0.5), 1) + 1e-3) ** 2
        return np.linalg.solve(weighted @ powers, weighted @ (rows @ counted / strength))

    middle = fitted(signal)
    for reach in (0.3, 0.2):
        away = (rows[:, None] - (powers @ middle).astype(np.float32)) / (reach * len(signal))
        middle = fitted(signal / (1 + np.square(np.square(away))))
    return middle


def _band(smooth: np.ndarray, middle: np.ndarray, black: float, white: float) -> tuple[float, float, float]:
    """The band's top and bottom as rows from `middle`, and the level of the vitreous above it."""
    line = np.polyval(middle, np.linspace(-1, 1, smooth.shape[1])).astype(np.float32)
    offsets = np.arange(len(smooth), dtype=np.float32)[:, None] + 0.5 - line
    near = offsets * (np.abs(offsets) < 0.4 * len(smooth))
    top = _quantile((near * (smooth > black + 0.3 * (white - black))).min(axis=0, initial=0), 0.6)
    bottom = _quantile((near * (smooth > black + 0.55 * (white - black))).max(axis=0, initial=0), 0.4)
    bottom = max(bottom, top + 0.06 * len(smooth))
    vitreous = smooth[(offsets < top - 3) & (offsets > top - 3 - (bottom - top))]
    return top, bottom, min(_quantile(vitreous, 0.3), white - 10) if vitreous.size > 50 else black


def _quantile(values: np.ndarray, share: float) -> float:
    """As `np.quantile`, which on arrays this small took a third of a slice's time."""
    return float(_ranked(np.sort(values, axis=None), share))


def _ranked(ordered: np.ndarray, share: float) -> np.ndarray:
    rank, rest = divmod(share * (len(ordered) - 1), 1)
    below, above = ordered[int(rank)], ordered[min(int(rank) + 1, len(ordered) - 1)]
    return below + rest * (above - below)
