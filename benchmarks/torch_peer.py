"""The dual-scale CNN in PyTorch, as fast as we could make it, on bdx's weights and batches.

It has the savings of bdx's layers that PyTorch can use: one convolution for both branches that
read the stem, pooling before ReLU, and batch norm folded into the kernels for scoring.
This module imports no JAX, so that its worker processes stay light.
"""

import math
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F


@dataclass(frozen=True)
class Setup:
    """One way to run PyTorch.

    Attributes:
        pad: Rounds the widths up to a multiple, with idle channels.
        graphs: Whether a training step is recorded once as a CUDA graph, and then replayed.
    """

    bfloat16: bool = False
    compile: bool = False
    pad: int = 1
    device: str = "cpu"
    graphs: bool = False

    def autocast(self):
        """Return the context of a forward pass. A CUDA graph cannot use the cache of casts."""
        return torch.autocast(
            self.device, torch.bfloat16, enabled=self.bfloat16, cache_enabled=not self.graphs
        )


class Steps:
    """Takes the training steps in order, each as `learn(images, labels)`."""

    # A graph must not record what happens only once, such as cuDNN's choice of algorithms.
    _BEFORE_RECORDING = 3

    def __init__(self, learn, task, setup):
        self.learn = learn
        self.task = task
        self.taken = 0
        # A graph repeats its arguments, so the device itself counts the steps.
        self.number = torch.zeros(1, dtype=torch.long, device=setup.device)
        self.graph = torch.cuda.CUDAGraph() if setup.graphs else None

    def take_until(self, end):
        while self.taken < end:
            if self.graph is None:
                self._step()
            elif self.taken < self._BEFORE_RECORDING:
                _on_side_stream(self._step)
            else:
                if self.taken == self._BEFORE_RECORDING:
                    _on_side_stream(self._record)
                self.graph.replay()
            self.taken += 1

    def _step(self):
        self.learn(*self.task.batch(self.number))
        self.number += 1

    def _record(self):
        # `torch.cuda.graph` would also empty the allocator's cache, for every candidate.
        self.graph.capture_begin()
        self._step()
        self.graph.capture_end()


@cache
def _side_stream():
    return torch.cuda.Stream()


def _on_side_stream(job):
    """Run `job` in its turn, but off the default stream, which cannot be recorded."""
    torch.cuda.synchronize()
    with torch.cuda.stream(_side_stream()):
        job()
    torch.cuda.synchronize()


class Unit(nn.Module):
    def __init__(self, kernel, outputs=None, inputs=None):
        """`kernel` is `[height, width, in, out]`; zeros fill it up to `inputs` and `outputs`."""
        super().__init__()
        own_in, own_out = kernel.shape[2:]
        spare = (0, (outputs or own_out) - own_out, 0, (inputs or own_in) - own_in)
        weight = F.pad(torch.tensor(kernel, dtype=torch.float32), spare).permute(3, 2, 0, 1)
        self.weight = nn.Parameter(weight.contiguous(memory_format=torch.channels_last))
        self.scale = nn.Parameter(F.pad(torch.ones(own_out), spare[:2]))
        self.bias = nn.Parameter(torch.zeros(len(weight)))
        self.register_buffer("mean", torch.zeros(len(weight)))
        self.register_buffer("var", torch.ones(len(weight)))
        self.padding = (kernel.shape[0] // 2, kernel.shape[1] // 2)

    def forward(self, x):
        if self.training:
            y = F.conv2d(x, self.weight, padding=self.padding)
            return F.batch_norm(y, self.mean, self.var, self.scale, self.bias, training=True)
        gain = self.scale * torch.rsqrt(self.var + 1e-5)
        weight = self.weight * gain[:, None, None, None]
        return F.conv2d(x, weight, self.bias - self.mean * gain, padding=self.padding)


class Network(nn.Module):
    def __init__(self, widest, stem, block, pad=1):
        """Start from the corner of `widest`, bdx's initial kernels by layer, as bdx does."""
        super().__init__()

        def cut(name, inputs, outputs):
            kernel = widest[name]
            return kernel[..., :inputs, :outputs] * math.sqrt(kernel.shape[-2] / inputs)

        def up(width, layer="point"):
            return min(-(-width // pad) * pad, widest[layer].shape[-1])

        half, rest = block // 2, block - block // 2
        self.stem = Unit(cut("stem", widest["stem"].shape[2], stem), up(stem, "stem"))
        both = np.concatenate([cut("fine", stem, 16), cut("wide1", stem, 16)], -1)
        self.both = Unit(both, inputs=up(stem, "stem"))
        self.wide = Unit(widest["wide2"])
        self.point = Unit(cut("point", 32, rest), up(rest))
        self.row = Unit(cut("row", 32, half), up(half))
        self.column = Unit(cut("column", half, half), up(half), up(half))
        dense = torch.tensor(cut("head", block, None), dtype=torch.float32).T
        branches = (
            F.pad(dense[:, ::2], (0, up(rest) - rest)),
            F.pad(dense[:, 1::2], (0, up(half) - half)),
        )
        self.weight = nn.Parameter(torch.cat(branches, 1))
        self.bias = nn.Parameter(torch.zeros(len(dense)))

    def forward(self, x):
        x = F.max_pool2d(self.stem(x), 2).relu()
        fine, wide = self.both(x).split(16, 1)
        wide = self.wide(wide.relu())
        x = torch.cat([F.max_pool2d(fine, 2), F.max_pool2d(wide, 2)], 1).relu()
        point, cross = self.point(x).relu_(), self.column(self.row(x).relu_()).relu_()
        return F.linear(
            torch.cat([point.mean((2, 3)), cross.mean((2, 3))], 1), self.weight, self.bias
        )


class Task:
    """The arrays that `benchmarks.common.export_task` saved, on a device."""

    def __init__(self, path, device="cpu"):
        arrays = dict(np.load(path))
        self.widest = {k.removeprefix("kernel_"): a for k, a in arrays.items() if "kernel_" in k}
        self.ends = arrays["ends"].tolist()
        self.batches = torch.tensor(arrays["batches"], dtype=torch.long, device=device)
        self.train, self.held_out = (
            (
                torch.tensor(arrays[f"{part}_images"], device=device),
                torch.tensor(arrays[f"{part}_labels"], dtype=torch.long, device=device),
            )
            for part in ("train", "held_out")
        )

    def batch(self, number):
        """Return the images and the labels of the step whose number the tensor `[1]` holds."""
        rows = self.batches.index_select(0, number)[0]
        images, labels = (array[rows] for array in self.train)
        return images.permute(0, 3, 1, 2), labels  # channels last, without a copy

    def scoring_batches(self, size):
        images, labels = self.held_out
        return zip(images.permute(0, 3, 1, 2).split(size), labels.split(size), strict=True)


def partial_fitness(task, setup, stem_channels, block_channels, learning_rate):
    """Train one candidate, and yield its fitness so far at each checkpoint."""
    network = Network(task.widest, stem_channels, block_channels, setup.pad).to(setup.device)
    forward = torch.compile(network, dynamic=False) if setup.compile else network
    optimizer = torch.optim.Adam(
        network.parameters(), learning_rate, fused=True, capturable=setup.graphs
    )

    def learn(images, labels):
        with setup.autocast():
            loss = F.cross_entropy(forward(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    steps = Steps(learn, task, setup)
    total = 0.0
    for end in task.ends:
        network.train()
        steps.take_until(end)
        network.eval()
        with torch.no_grad(), setup.autocast():
            batches = task.scoring_batches(32 if setup.device == "cpu" else 1024)
            errors = int(sum((forward(x).argmax(1) != y).sum() for x, y in batches))
        total += (errors / len(task.held_out[1])) ** 2 / len(task.ends)
        yield total


def vmapped_fitness(task, setup, candidates):
    """Train all candidates at once under `torch.func.vmap`, padded to the widest."""
    networks = [
        Network(task.widest, stem, block, 64).to(setup.device) for stem, block, _ in candidates
    ]
    params, buffers = torch.func.stack_module_state(networks)
    rates = torch.tensor([rate for *_, rate in candidates], device=setup.device)
    # Adam has one rate for a tensor, so it makes unit steps, which each member then scales.
    units = [torch.zeros_like(param) for param in params.values()]
    optimizer = torch.optim.Adam(units, 1.0, fused=True, capturable=setup.graphs)

    def forward(images):
        call = partial(torch.func.functional_call, networks[0], args=(images,))
        with setup.autocast():
            return torch.func.vmap(call)((params, buffers)).float()

    def learn(images, labels):
        logits = forward(images).flatten(0, 1)
        loss = len(rates) * F.cross_entropy(logits, labels.repeat(len(rates)))
        gradients = torch.autograd.grad(loss, [*params.values()])
        for unit, gradient in zip(units, gradients, strict=True):
            unit.zero_().grad = gradient.contiguous()
        optimizer.step()
        for param, unit in zip(params.values(), units, strict=True):
            param.data.addcmul_(unit, rates.view(-1, *[1] * (unit.ndim - 1)))

    steps = Steps(learn, task, setup)
    total = 0
    for end in task.ends:
        networks[0].train()
        steps.take_until(end)
        networks[0].eval()
        with torch.no_grad():
            errors = sum((forward(x).argmax(2) != y).sum(1) for x, y in task.scoring_batches(64))
        total += (errors / len(task.held_out[1])) ** 2 / len(task.ends)
    return total.tolist()
