"""Pictures with a colour profile, in the sRGB that the models learnt from."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms


def to_srgb(pixels: np.ndarray, profile: bytes | None) -> np.ndarray:
    transform = profile and _transform(bytes(profile))
    return np.array(transform.apply(Image.fromarray(pixels))) if transform else pixels


@lru_cache(maxsize=8)
def _transform(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """None for one that changes nothing, or is not of RGB: viewers show such a picture as it is, too."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), "RGB", "RGB")
    except ImageCms.PyCMSError:
        return None
    probe = (np.indices((6, 6, 6)).reshape(3, 1, -1).transpose(1, 2, 0) * 51).astype(np.uint8)
    change = np.abs(np.asarray(transform.apply(Image.fromarray(probe))).astype(int) - probe)
    return transform if change.mean() > 0.5 else None
