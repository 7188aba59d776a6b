"""Where a vessel's middle is and how wide it is, from what a network says across it."""

from dataclasses import dataclass

import cv2
import numpy as np

from eyeground.core.maths import sigmoid

STEP, REACH = 0.75, 18.0
STEPS = np.arange(0, REACH, STEP, dtype=np.float32)
# OpenCV remaps at most 32,767 rows at once.
BLOCK = 30_000
SUREST = 5.0


@dataclass(frozen=True, eq=False)
class VesselReading:
    """Maps that cover one grid. Those for arteries and then veins may be coarser than it."""

    chance: np.ndarray
    type_logits: np.ndarray
    #: The photograph's green against its background, on the grid itself.
    green: np.ndarray | None = None

    def cross_sections(
        self, points: np.ndarray, normals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where the profile across the vessel falls to half its peak: the middle, the width, and whether it does."""
        edges, is_whole = [], np.ones(len(points), bool)
        sides = [self._sample(self.chance, points, way * normals, STEPS) for way in (1, -1)]
        middles: list[np.ndarray] = [side[:, step] for side in sides for step in range(3)]
        half: np.ndarray = np.max(middles, axis=0) / 2
        every = np.arange(len(points))
        for profile in sides:
            outside = np.maximum((profile < half[:, None]).argmax(axis=1), 1)
            within, beyond = profile[every, outside - 1], profile[every, outside]
            is_whole &= (within >= half) & (beyond < half)
            share = np.clip((within - half) / np.maximum(within - beyond, 1e-6), 0, 1)
            edges.append(STEP * (outside - 1 + share))
        return (edges[0] - edges[1]) / 2, np.maximum(edges[0] + edges[1], 1.0), is_whole

    def strands(
        self, kind: int, points: np.ndarray, normals: np.ndarray, middles: np.ndarray, widths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The middle and the width of one type's part of these cross-sections."""
        steps = np.concatenate([-STEPS[:0:-1], STEPS])
        shares = sigmoid(self._sample(self.type_logits[kind], points, normals, steps))
        shares *= np.clip((widths[:, None] / 2 - np.abs(steps - middles[:, None])) / STEP + 0.5, 0, 1)
        total = shares.sum(axis=1) + 1e-6
        return shares @ steps / total, np.maximum(STEP * total, 1.0)

    def artery_odds(self, points: np.ndarray) -> np.ndarray:
        """Log-odds against a vein, bounded so that no point outweighs many."""
        x, y = (points * self.type_logits.shape[2] / self.chance.shape[1]).astype(int).T
        artery, vein = (plane.take(y * plane.shape[1] + x, mode="clip") for plane in self.type_logits)
        return np.clip((artery - vein) / 2, -SUREST, SUREST)

    def darkness(self, points: np.ndarray, normals: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        assert self.green is not None
        return -self._sample(self.green, points, normals, offsets)

    def _sample(
        self, plane: np.ndarray, points: np.ndarray, directions: np.ndarray, steps: np.ndarray
    ) -> np.ndarray:
        scale = plane.shape[1] / self.chance.shape[1]
        lines = np.stack([(points.T + 0.5) * scale - 0.5, directions.T * scale], axis=2).astype(np.float32)
        x, y = lines @ np.stack([np.ones_like(steps), steps])
        return np.concatenate(
            [
                cv2.remap(plane, x[at : at + BLOCK], y[at : at + BLOCK], cv2.INTER_LINEAR)
                for at in range(0, len(points), BLOCK)
            ]
        )
