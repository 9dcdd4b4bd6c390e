"""What each workload trains or predicts, and for how long."""

from collections.abc import Callable
from dataclasses import dataclass

import networks
from torch import nn


@dataclass(frozen=True)
class Workload:
    """Epochs are chosen so that a run takes a second or two. With none, it is not run there."""

    network: Callable[[], nn.Module]
    shape: tuple[int, ...]
    classes: int
    batch: int
    samples: int
    cpu_epochs: int
    gpu_epochs: int = 0
    # If not 0, the inputs are indices below it.
    vocabulary: int = 0
    # Whether each input of a sample has a label, and not the sample as a whole.
    labels_steps: bool = False
    uses_adam: bool = False
    # Whether each batch is one call that predicts, and nothing is trained.
    predicts: bool = False
    # Whether MXNet 1.9.1 has all its operators.
    is_in_apache: bool = True

    def epochs(self, gpu: bool) -> int:
        return self.gpu_epochs if gpu else self.cpu_epochs


# After the network: a sample's shape, classes, batch, samples, and epochs on a CPU and on a GPU.
WORKLOADS = {
    "tabular": Workload(networks.tabular, (60,), 2, 16, 3200, 40, 25),
    "mlp": Workload(networks.mlp, (784,), 10, 100, 10000, 15, 50),
    "lenet": Workload(networks.lenet, (1, 28, 28), 10, 100, 3000, 3, 100),
    "resnet20": Workload(networks.resnet20, (3, 32, 32), 10, 128, 640, 2, 80),
    "lstm": Workload(networks.Lstm, (32,), 65, 32, 640, 4, 50, vocabulary=65, labels_steps=True),
    "resnet18_predict": Workload(networks.resnet18, (3, 224, 224), 1000, 1, 10, 6, predicts=True),
    "odd": Workload(networks.odd, (3, 27, 29), 7, 37, 1110, 5),
    "depthwise": Workload(networks.depthwise, (3, 32, 32), 10, 64, 320, 3),
    "deconv": Workload(networks.deconv, (256, 4, 4), 10, 64, 640, 3),
    "wide": Workload(networks.wide, (1024,), 10, 256, 2560, 4),
    "embedding": Workload(
        networks.embedding, (20,), 2, 256, 5120, 3, vocabulary=200_000, uses_adam=True
    ),
    "gpt": Workload(
        networks.Gpt,
        *((256,), 256, 8, 32, 2, 100),
        vocabulary=256,
        labels_steps=True,
        uses_adam=True,
        is_in_apache=False,
    ),
    "resnet50": Workload(networks.resnet50, (3, 224, 224), 1000, 128, 256, 0, 30),
}
