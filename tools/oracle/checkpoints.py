"""Predicts in MXNet from this package's checkpoints, and writes MXNet's own for import.R."""

import os
import shutil
import sys
from pathlib import Path

import mxnet as mx
import recurrent

# Published models: the symbol, the weights (random ones where there are none), the input's shape,
# and its largest value.
ARTEFACTS = [
    ("cifar_resnet20_v1-symbol.json", "cifar_resnet20_v1-0000.params", (4, 3, 32, 32), 1),
    (
        "MobileFace_Identification_V3-symbol.json",
        "MobileFace_Identification_V3-0000.params",
        (2, 3, 112, 112),
        255,
    ),
    ("Inception_BN-symbol.json", None, (1, 3, 224, 224), 1),
    ("save_000800.json", None, (4, 200), 1),
]


def predict(prefix: Path, data: mx.nd.NDArray) -> mx.nd.NDArray:
    symbol, arguments, states = mx.model.load_checkpoint(str(prefix), 0)
    executor = symbol.simple_bind(mx.cpu(), grad_req="null", data=data.shape)
    executor.copy_params_from(arguments, states)
    return executor.forward(is_train=False, data=data)[0]


def write_sample(prefix: Path, data: mx.nd.NDArray) -> None:
    mx.nd.save(f"{prefix}.sample", {"data": data, "prediction": predict(prefix, data)})


def train_and_save(prefix: Path, symbol: mx.sym.Symbol, data: mx.nd.NDArray, epochs: int) -> None:
    """Training leaves biases and moving statistics that are not their initial constants."""
    batches = mx.io.NDArrayIter(data, mx.nd.arange(len(data)) % 10, batch_size=len(data))
    module = mx.mod.Module(symbol)
    module.fit(batches, num_epoch=epochs, initializer=mx.init.Xavier())
    module.save_checkpoint(str(prefix), 0)


def lenet() -> mx.sym.Symbol:
    x = mx.sym.var("data")
    for filters in (20, 50):
        x = mx.sym.Activation(
            mx.sym.Convolution(x, kernel=(5, 5), num_filter=filters), act_type="tanh"
        )
        x = mx.sym.Pooling(x, kernel=(2, 2), stride=(2, 2), pool_type="max")
    x = mx.sym.Activation(mx.sym.FullyConnected(mx.sym.Flatten(x), num_hidden=500), act_type="tanh")
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(x, num_hidden=10), name="softmax")


def resnet() -> mx.sym.Symbol:
    zoo = mx.gluon.model_zoo.vision
    net = zoo.ResNetV2(zoo.BasicBlockV2, [1, 1, 1], [16, 16, 32, 64], classes=10, thumbnail=True)
    return mx.sym.SoftmaxOutput(net(mx.sym.var("data")), name="softmax")


def export_artefacts(folder: Path, exchange: Path) -> None:
    for symbol, weights, shape, high in ARTEFACTS:
        prefix = exchange / f"theirs-{Path(symbol).stem.removesuffix('-symbol')}"
        data = mx.nd.random.uniform(0, high, shape)
        if weights:
            shutil.copyfile(folder / weights, f"{prefix}-0000.params")
        else:
            train_and_save(prefix, mx.sym.load(str(folder / symbol)), data, epochs=2)
        shutil.copyfile(folder / symbol, f"{prefix}-symbol.json")
        write_sample(prefix, data)


def export_recurrent(exchange: Path) -> None:
    for name, symbol, shape in recurrent.networks():
        prefix = exchange / f"theirs-{name}"
        shapes = zip(symbol.list_arguments(), symbol.infer_shape(data=shape)[0], strict=True)
        weights = {key: mx.nd.random.uniform(-0.5, 0.5, each) for key, each in shapes}
        data = weights.pop("data")
        mx.model.save_checkpoint(str(prefix), 0, symbol, weights, {})
        write_sample(prefix, data)


def main(exchange: Path) -> int:
    errors = []
    for file in sorted(exchange.glob("ours-*.sample")):
        sample = mx.nd.load(str(file))
        predicted = predict(file.with_suffix(""), sample["data"])
        difference = (predicted - sample["prediction"]).abs().max()
        errors.append((difference / predicted.abs().max()).asscalar())
        print(f"{file.stem}: predictions differ by {errors[-1]:.1e} of the largest")

    mx.random.seed(1)
    for network, shape in ((lenet, (16, 1, 28, 28)), (resnet, (16, 3, 32, 32))):
        prefix = exchange / f"theirs-{network.__name__}"
        data = mx.nd.random.uniform(shape=shape)
        train_and_save(prefix, network(), data, epochs=20)
        write_sample(prefix, data)
    export_recurrent(exchange)
    if folder := os.environ.get("MXNET_TEST_ARTEFACTS"):
        export_artefacts(Path(folder), exchange)
    return 0 if errors and all(error < 1e-4 for error in errors) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
