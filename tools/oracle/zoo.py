"""Writes checkpoints with random weights, and MXNet's predictions from them, for zoo.R."""

import json
import re
import sys
from pathlib import Path
from typing import Any

import mxnet as mx
import numpy as np
from zoo_networks import MEASURED, RUN, bert, multibox_detector, vision_network

Arrays = dict[str, mx.nd.NDArray]

SUPPRESSION = re.compile(r'"(overlap_thresh|nms_threshold)": "[\d.]+"')


def grouped(outputs: Any) -> mx.sym.Symbol:  # noqa: ANN401
    return outputs if isinstance(outputs, mx.sym.Symbol) else mx.sym.Group([*map(grouped, outputs)])


def predict(symbol: mx.sym.Symbol, values: Arrays, is_train: bool = False) -> list[mx.nd.NDArray]:
    arguments = {name: values[name] for name in symbol.list_arguments()}
    states = {name: values[name].copy() for name in symbol.list_auxiliary_states()}
    executor = symbol.bind(mx.cpu(), arguments, grad_req="null", aux_states=states)
    return list(executor.forward(is_train))


def calibrated_statistics(symbol: mx.sym.Symbol, values: Arrays) -> Arrays:
    """Without statistics of the right size, all scores of a deep network are 0, 1 or equal."""
    graph = symbol.tojson().replace('"use_global_stats": "True"', '"use_global_stats": "False"')
    internals = mx.sym.load_json(graph).get_internals()
    children = (layer.get_children() for layer in internals)
    layers = [
        inputs
        for inputs in children
        if inputs is not None and inputs[len(inputs) - 1].name.endswith("_var")
    ]
    if not layers:
        return {}
    seen = predict(mx.sym.Group([inputs[0] for inputs in layers]), values, is_train=True)
    statistics = {}
    for inputs, x in zip(layers, seen, strict=True):
        mean, variance = mx.nd.moments(x, axes=(0, 2, 3))
        # Fully centred and scaled, a random network magnifies rounding errors at each layer.
        statistics[inputs[3].name] = mean / 2
        statistics[inputs[4].name] = variance + mean.square() / 4 + 0.05 * x.square().mean()
    return statistics


def random_weights(network: mx.gluon.HybridBlock, inputs: Arrays) -> Arrays:
    parameters = network.collect_params()
    for name, parameter in parameters.items():
        # A layer's own choice, such as a tiny spread for a detector's head, would give ties.
        if name.endswith("weight"):
            parameter.init = mx.init.Xavier("gaussian", "in", 1)
        elif name.endswith(("bias", "beta")):
            parameter.init = mx.init.Uniform(0.5)
    network.initialize()
    # This settles the shapes that Gluon defers.
    network(*inputs.values())
    return {name: parameter.data() for name, parameter in parameters.items()}


def check_suppression(name: str, symbol: mx.sym.Symbol, values: Arrays) -> None:
    """A detector tests little unless its scores differ, and suppression changes its result."""
    lenient = mx.sym.load_json(SUPPRESSION.sub(r'"\1": "1"', symbol.tojson()))

    def scores(detector: mx.sym.Symbol) -> np.ndarray[Any, Any]:
        outputs = [output.asnumpy() for output in predict(detector, values)]
        if name.startswith("multibox"):
            return np.asarray(outputs[-1][..., 1][outputs[-1][..., 0] >= 0])
        return np.asarray(outputs[1][outputs[0] >= 0])

    kept, others = scores(symbol), scores(lenient)
    distinct, suppressed = len(set(kept)), len(set(others) - set(kept))
    print(f"{name}: {len(kept)} detections, {distinct} distinct scores, {suppressed} suppressed")
    if distinct < 50 or suppressed < 10:
        sys.exit(f"The random weights of {name} do not exercise suppression.")


def export(prefix: Path, symbol: mx.sym.Symbol, weights: Arrays, inputs: Arrays) -> None:
    arguments = {name: weights[name] for name in symbol.list_arguments() if name not in inputs}
    states = {name: weights[name] for name in symbol.list_auxiliary_states()}
    mx.model.save_checkpoint(str(prefix), 0, symbol, arguments, states)
    outputs = predict(symbol, weights | inputs)
    sample = {f"input:{name}": array for name, array in inputs.items()}
    mx.nd.save(f"{prefix}.sample", sample | {f"output:{i}": y for i, y in enumerate(outputs)})
    if SUPPRESSION.search(symbol.tojson()):
        check_suppression(prefix.name, symbol, weights | inputs)


def export_block(prefix: Path, network: mx.gluon.HybridBlock, inputs: Arrays) -> None:
    weights = random_weights(network, inputs)
    symbol = grouped(network(*map(mx.sym.var, inputs)))
    export(prefix, symbol, weights | calibrated_statistics(symbol, weights | inputs), inputs)


def export_bert(prefix: Path) -> None:
    inputs = {
        "data0": mx.nd.random.uniform(0, 500, (3, 24)).floor(),
        "data1": mx.nd.random.uniform(0, 2, (3, 24)).floor(),
        "data2": mx.nd.array([24, 9, 17]),
    }
    export_block(prefix, bert(500), inputs)


def export_multibox(prefix: Path) -> None:
    symbol = multibox_detector(5, is_for_training=prefix.name.endswith("training"))
    inputs = {"data": mx.nd.random.normal(shape=(2, 3, 192, 256))}
    if "label" in symbol.list_arguments():
        objects = [[1, 0.1, 0.2, 0.43, 0.61], [4, 0.52, 0.13, 0.9, 0.77], [0, 0.3, 0.6, 0.42, 0.71]]
        inputs["label"] = mx.nd.array([objects, [objects[1], [-1] * 5, [-1] * 5]])
    shapes = symbol.infer_shape(**{name: array.shape for name, array in inputs.items()})[0]
    weights = {
        name: mx.nd.random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        for name, shape in zip(symbol.list_arguments(), shapes, strict=True)
    }
    export(prefix, symbol, weights, inputs)


def main(exchange: Path, pattern: str) -> None:
    names = [*RUN, "bert_12_768_12", "multibox_ssd", "multibox_ssd_training"]
    for name in filter(re.compile(pattern).search, names):
        mx.random.seed(1)
        if name in RUN:
            images = {"data": mx.nd.random.normal(shape=RUN[name])}
            export_block(exchange / name, vision_network(name, RUN[name][-1]), images)
        else:
            (export_bert if name.startswith("bert") else export_multibox)(exchange / name)
    shapes = {}
    for side, listed in MEASURED.items():
        for name in filter(re.compile(pattern).search, listed.split()):
            symbol = grouped(vision_network(name, side)(mx.sym.var("data")))
            symbol.save(str(exchange / f"{name}-symbol.json"))
            shape = (1, 3, side, side)
            shapes[name] = {"input": shape, "outputs": symbol.infer_shape(data=shape)[1]}
    (exchange / "shapes.json").write_text(json.dumps(shapes), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
