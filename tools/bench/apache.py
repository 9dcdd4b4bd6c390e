"""Apache MXNet's side of one run, on the graph that R built: a job as JSON in, seconds out.

Like PyTorch, it is timed over batches that are already arrays, with no shuffling and no metric.
"""

import json
import sys
import time

import mxnet as mx

WARM_UP_STEPS = 3

job = json.load(sys.stdin)
shape = (job["batch"], *job["shape"])
label_shape = shape if job["labels_steps"] else shape[:1]
symbol = mx.sym.load_json(job["symbol"])
states = [name for name in symbol.list_arguments() if name.endswith(("_state", "_state_cell"))]

module = mx.mod.Module(symbol, fixed_param_names=states)
module.bind([("data", shape)], [("softmax_label", label_shape)], for_training=not job["predicts"])


class Initializer(mx.init.Uniform):
    """Xavier refuses a recurrent layer's one vector of weights, and no initializer knows states."""

    def _init_default(self, name: str, array: mx.nd.NDArray) -> None:
        array[:] = name.endswith("_var")


module.init_params(Initializer(0.02))
if job["uses_adam"]:
    module.init_optimizer(optimizer="adam")
elif not job["predicts"]:
    module.init_optimizer(optimizer_params={"learning_rate": 0.01, "momentum": 0.9})


def draw_below(limit: int, dims: tuple[int, ...]) -> mx.nd.NDArray:
    return mx.nd.random.randint(0, limit, dims).astype("float32")


def draw_batch() -> mx.io.DataBatch:
    vocabulary = job["vocabulary"]
    data = draw_below(vocabulary, shape) if vocabulary else mx.nd.random.uniform(shape=shape)
    return mx.io.DataBatch([data], [draw_below(job["classes"], label_shape)])


def run(batches: list[mx.io.DataBatch]) -> None:
    for batch in batches:
        if job["predicts"]:
            module.forward(batch, is_train=False)
            module.get_outputs()[0].asnumpy()
        else:
            module.forward_backward(batch)
            module.update()
    mx.nd.waitall()


epoch = [draw_batch() for _ in range(job["samples"] // job["batch"])]
run(epoch[:WARM_UP_STEPS])
start = time.perf_counter()
run(epoch * job["epochs"])
json.dump({"seconds": time.perf_counter() - start}, sys.stdout)
