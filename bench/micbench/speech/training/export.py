"""Trained networks as ONNX files, for onnxruntime."""

import copy
import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from micbench.errors import InputError


def _trace(model: nn.Module, inputs: dict[str, torch.Tensor], outputs: list[str]) -> onnx.ModelProto:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but keeps an LSTM as one fast node for any length.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model.eval(),
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={next(iter(inputs)): {1: "time"}},
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())


def export(model: nn.Module, inputs: dict[str, torch.Tensor], outputs: list[str], path: Path) -> None:
    """Write the network as ONNX, at half precision. The first input's second axis is time, of any length."""
    exported = _trace(model, inputs, outputs)
    for weight in exported.graph.initializer:
        values, name = numpy_helper.to_array(weight), weight.name
        if values.dtype == np.float32:
            weight.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            cast = onnx.helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT)
            exported.graph.node.insert(0, cast)
    onnx.save(exported, path)


def load_exported(model: nn.Module, inputs: dict[str, torch.Tensor], outputs: list[str], path: Path) -> None:
    """Give the model the weights that `export` wrote to `path`.

    The exporter renames, transposes and reorders them. Exporting a copy whose weights are
    their own serial numbers shows where each one went.
    """
    numbered, weights = copy.deepcopy(model), parameters_to_vector(model.parameters()).detach()
    first = 10  # Above every constant that the network holds beside its weights.
    vector_to_parameters(torch.arange(first, first + len(weights)).float(), numbered.parameters())
    places = [numpy_helper.to_array(part) for part in _trace(numbered, inputs, outputs).graph.initializer]
    stored = [numpy_helper.to_array(part) for part in onnx.load(path).graph.initializer]
    if [part.shape for part in places] != [part.shape for part in stored]:
        raise InputError(f"{path} holds another kind of network")
    for numbers, values in zip(places, stored, strict=True):
        if numbers.min() >= first:
            weights[numbers.astype(int).ravel() - first] = torch.tensor(values.ravel()).float()
    vector_to_parameters(weights, model.parameters())
