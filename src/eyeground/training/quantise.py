"""Static 8-bit quantisation of an exported model."""

import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx

from eyeground.core.errors import EyegroundError
from eyeground.core.maths import sigmoid
from eyeground.models.runtime import open_session, quantisation_tools, write_folded
from eyeground.training.export import SPARE_PREFIX
from eyeground.training.recipe import Recipe

CALIBRATION_EXAMPLES = 96
LARGEST_MEAN_GAP = 0.01


def quantise(weights: bytes, recipe: Recipe) -> bytes:
    """Weights get 7 bits, because 8 overflow on processors without VNNI.

    The unquantised weights stay in the file, unused, so that training can start from it.
    """
    tools, rng = quantisation_tools(), np.random.default_rng(0)
    feeds = [
        {"image": recipe.example(rng)["image"][None].astype(np.float32)} for _ in range(CALIBRATION_EXAMPLES)
    ]
    remaining = iter(feeds)
    with tempfile.TemporaryDirectory() as folder:
        folded, small = Path(folder, "folded.onnx"), Path(folder, "small.onnx")
        write_folded(weights, folded)
        tools.quantize_static(
            onnx.shape_inference.infer_shapes(onnx.load(folded)),
            small,
            SimpleNamespace(get_next=lambda: next(remaining, None)),
            per_channel=True,
            reduce_range=True,
            activation_type=tools.QuantType.QUInt8,
            weight_type=tools.QuantType.QInt8,
            # The mean of each example's range gives finer steps than the widest of them.
            extra_options={"CalibMovingAverage": True},
        )
        model = onnx.load(small)
    for tensor in onnx.load_from_string(weights).graph.initializer:
        tensor.name = SPARE_PREFIX + tensor.name
        model.graph.initializer.append(tensor)
    quantised = model.SerializeToString()
    exact, rough = open_session(weights), open_session(quantised)
    gap = np.mean(
        [
            np.abs(sigmoid(exact.run(None, feed)[0]) - sigmoid(rough.run(None, feed)[0])).mean()
            for feed in feeds[:16]
        ]
    )
    if not gap < LARGEST_MEAN_GAP:
        raise EyegroundError(
            f"in 8 bits, the model's probabilities differ from the trained ones by {gap:.3g}"
        )
    return quantised
