"""Recurrent networks as MXNet exports them from Python, with first states of an open shape."""

from collections.abc import Iterator
from typing import TypeAlias

import mxnet as mx
from mxnet.gluon import contrib, rnn

Cell: TypeAlias = mx.rnn.BaseRNNCell | rnn.RecurrentCell
STEPS = 4
SHAPE = (3, STEPS, 5)
IMAGES = (3, STEPS, 2, 6, 6)


def stacked(stack: Cell, *cells: Cell) -> Cell:
    for cell in cells:
        stack.add(cell)
    return stack


def unrolled(cell: Cell, **options: object) -> mx.sym.Symbol:
    return cell.unroll(STEPS, mx.sym.var("data"), merge_outputs=True, **options)[0]


def symbolic_cells() -> dict[str, Cell]:
    cells = mx.rnn
    return {
        "plain": cells.RNNCell(6),
        "lstm": cells.LSTMCell(6),
        "gru": cells.GRUCell(6),
        "fused": cells.FusedRNNCell(6, num_layers=2, bidirectional=True),
        "unfused": cells.FusedRNNCell(6, num_layers=2, mode="gru", bidirectional=True).unfuse(),
        "stack": stacked(
            cells.SequentialRNNCell(),
            cells.LSTMCell(6, prefix="a_"),
            cells.DropoutCell(0.5),
            cells.ResidualCell(cells.GRUCell(6, prefix="b_")),
            cells.ZoneoutCell(cells.RNNCell(7, prefix="c_"), 0.5, 0.5),
        ),
    }


def gluon_cells() -> dict[str, Cell]:
    return {
        "plain": rnn.RNNCell(6),
        "lstm": rnn.LSTMCell(6),
        "gru": rnn.GRUCell(6),
        "projected": contrib.rnn.LSTMPCell(6, 2),
        "both": rnn.BidirectionalCell(rnn.LSTMCell(6), rnn.GRUCell(7)),
        "stack": stacked(rnn.HybridSequentialRNNCell(), rnn.GRUCell(6), rnn.RNNCell(2)),
    }


def networks() -> Iterator[tuple[str, mx.sym.Symbol, tuple[int, ...]]]:
    """The name, the network and the shape of its data."""
    for name, cell in symbolic_cells().items():
        yield f"cell-{name}", unrolled(cell), SHAPE
    for name, cell in gluon_cells().items():
        yield f"gluon-cell-{name}", unrolled(cell), SHAPE
    for layer in (rnn.RNN, rnn.LSTM, rnn.GRU):
        block = layer(6, num_layers=2, bidirectional=True, layout="NTC", input_size=SHAPE[2])
        yield f"gluon-{layer.__name__}", block(mx.sym.var("data")), SHAPE
    yield "gluon-deferred", rnn.LSTM(6, layout="NTC")(mx.sym.var("data")), SHAPE
    yield "gluon-convolution", unrolled(contrib.rnn.Conv2DLSTMCell(IMAGES[2:], 3, 3, 3)), IMAGES
    cell = mx.rnn.RNNCell(6)
    yield "cell-ones", unrolled(cell, begin_state=cell.begin_state(mx.sym.ones)), SHAPE
