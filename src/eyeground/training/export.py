"""Between PyTorch and `model.onnx`.

The file keeps every weight under its PyTorch name, in half precision, so that it is half the size and
training can start from it. ONNX Runtime folds the casts and the batch norms as it loads.
"""

import copy
import io
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from eyeground.core.errors import EyegroundError, WrongCall
from eyeground.models.model import Model
from eyeground.models.runtime import open_session
from eyeground.training.recipe import Recipe

OPSET = 20
HALF_SUFFIX = ":half"
# Batch-norm statistics span too many orders of magnitude for half precision, and are few.
LEAST_HALVED_AXES = 2
#: Parts of the names that a timm encoder's weights have in older models, and today.
RENAMED = {
    "encoder.stem.0.": "encoder.body.conv_stem.",
    "encoder.stem.1.": "encoder.body.bn1.",
    "encoder.stages.": "encoder.body.blocks.",
}


def export_onnx(network: nn.Module, recipe: Recipe) -> bytes:
    """The network as ONNX, after a check that both give the same answers."""
    network = copy.deepcopy(network).to(memory_format=torch.contiguous_format).eval()
    with torch.no_grad():
        for weight in network.parameters():
            if weight.ndim >= LEAST_HALVED_AXES:
                weight.copy_(weight.half())
    images = torch.randn(2, *recipe.input_shape(), generator=torch.Generator().manual_seed(0))
    graph = _trace(network, recipe, images)
    _halve(graph, {name for name, weight in network.named_parameters() if weight.ndim >= LEAST_HALVED_AXES})
    weights = graph.SerializeToString()
    # Another shape shows whether the trace took a size for a constant.
    check_agreement(network, weights, images[:1].repeat(1, 1, 2, 3) if recipe.any_size else images[:1])
    return weights


def check_agreement(network: nn.Module, weights: bytes, images: torch.Tensor) -> None:
    with torch.no_grad():
        expected = network(images)
    exported = open_session(weights).run(None, {"image": images.numpy()})
    for ours, theirs in zip(expected, exported, strict=True):
        gap = float(np.abs(ours.numpy() - theirs).max())
        if not gap <= 1e-3 * max(float(ours.abs().max()), 1.0):
            raise EyegroundError(f"the exported model differs from the trained one by {gap:.3g}")


def stored_weights(model: Model) -> dict[str, onnx.TensorProto]:
    """By the names that they have in PyTorch."""
    stored = {
        tensor.name.removesuffix(HALF_SUFFIX): tensor
        for tensor in onnx.load_from_string(model.weights()).graph.initializer
    }
    for old, new in RENAMED.items():
        stored |= {name.replace(old, new): tensor for name, tensor in stored.items()}
    return stored


def load_weights(network: nn.Module, model: Model, only: tuple[str, ...] = ("",)) -> None:
    """Set `network`, or the weights whose names start with `only`, to those of a model of the same recipe."""
    stored = stored_weights(model)
    for name, value in network.state_dict().items():
        is_stored = not name.endswith("num_batches_tracked") and not name.startswith(
            getattr(network, "training_only", ())
        )
        if not (is_stored and name.startswith(only)):
            continue
        # A head that the network gained after the model was made starts untrained.
        if name not in stored and name.startswith(getattr(network, "later_heads", ())):
            continue
        if name not in stored or tuple(stored[name].dims) != value.shape:
            raise WrongCall(f"{model.folder} is another network than this recipe's: {name} does not fit")
        if onnx.external_data_helper.uses_external_data(stored[name]):
            raise WrongCall(f"{model.folder} keeps weights outside its ONNX file")
        value.copy_(torch.from_numpy(numpy_helper.to_array(stored[name]).copy()))


def _trace(network: nn.Module, recipe: Recipe, images: torch.Tensor) -> onnx.ModelProto:
    """By TorchScript, which takes a thirtieth of the time of torch.export."""
    axes = {0: "batch", 2: "height", 3: "width"} if recipe.any_size else {0: "batch"}
    file: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (images,),
            file,
            dynamo=False,
            opset_version=OPSET,
            input_names=["image"],
            output_names=list(recipe.outputs),
            dynamic_axes={"image": axes},
            # Either would merge weights, which then lose their names.
            do_constant_folding=False,
            keep_initializers_as_inputs=True,
        )
    model = onnx.load_from_string(file.getvalue())
    del model.graph.input[1:]
    # The traced sizes of the outputs hold only for the traced input.
    for output in model.graph.output:
        for number, axis in enumerate(output.type.tensor_type.shape.dim):
            axis.dim_param = f"{output.name}_{number}"
    return model


def _halve(graph: onnx.ModelProto, names: set[str]) -> None:
    for tensor in graph.graph.initializer:
        if (name := tensor.name) in names:
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), name + HALF_SUFFIX)
            )
            graph.graph.node.insert(
                0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            )
