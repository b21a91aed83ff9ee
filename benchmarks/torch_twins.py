"""Each method's network in PyTorch, and loops that time it. This module imports no JAX.

A twin has the same layers and parameter count as bdx's network, and the same savings where PyTorch
can use them, such as pooling before ReLU. For training, its spectra and images are precomputed.
"""

import time

import torch
from torch import nn
from torch.nn import functional as F

from benchmarks import torch_peer


def conv(inputs, outputs, width, stride=1, padding=None, bias=False):
    """A convolution along time, as a 2-D one, for which PyTorch has a channels-last path."""
    padding = width // 2 if padding is None else padding
    return nn.Conv2d(inputs, outputs, (1, width), (1, stride), (0, padding), bias=bias)


def normed(layer):
    return nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels))


class Twin(nn.Module):
    def prepare(self, windows):
        """Map `[batch, time, channel]` to the network's input."""
        return windows[:, None].permute(0, 3, 1, 2)

    def loss(self, x, labels):
        return F.cross_entropy(self(x), labels)


class Gcnn(Twin):
    def __init__(self, classes):
        super().__init__()
        self.first, self.second = conv(1, 16, 64, 8, 0, True), conv(16, 64, 3, bias=True)
        self.head = nn.Linear(64, classes)

    def forward(self, x):
        return self.head(self.features(x))

    def features(self, x):
        if self.training:  # three times as fast as F.dropout on a CPU
            x = x * torch.rand_like(x).gt_(0.2).mul_(1.25)
        x = F.max_pool2d(self.first(x), (1, 4)).relu()
        return F.max_pool2d(self.second(x), (1, 2)).relu().mean((2, 3))


class Selective(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.narrow, self.wide, self.short = (
            normed(conv(inputs, 2 * inputs, w, 2)) for w in (3, 7, 1)
        )
        self.fuse = nn.Sequential(nn.Linear(2 * inputs, 16, False), nn.BatchNorm1d(16), nn.ReLU())
        self.maps = nn.Parameter(0.1 * torch.randn(2, 16, 2 * inputs))

    def forward(self, x):
        narrow, wide = self.narrow(x).relu_(), self.wide(x).relu_()
        share = (self.fuse((narrow + wide).mean((2, 3))) @ (self.maps[0] - self.maps[1])).sigmoid()
        return (torch.lerp(wide, narrow, share[..., None, None]) + self.short(x)).relu_()


class Ckam(Twin):
    def __init__(self, classes):
        super().__init__()
        stem = normed(conv(1, 8, 128, 15, 0)), nn.MaxPool2d((1, 2)), nn.ReLU(), nn.BatchNorm2d(8)
        self.layers = nn.Sequential(*stem, nn.ReLU(True), *map(Selective, (8, 16, 32)))
        self.head = nn.Linear(64, classes)

    def forward(self, x):
        return self.head(F.dropout(self.layers(x).mean((2, 3)), 0.5, self.training))


class Dbn(Twin):
    def __init__(self, classes):
        super().__init__()
        hidden = nn.Linear(512, 40), nn.Sigmoid(), nn.Linear(40, 40), nn.Sigmoid()
        self.layers = nn.Sequential(*hidden, nn.Linear(40, classes))

    def prepare(self, windows):
        x = torch.fft.rfft(windows[..., 0]).abs()[:, 1:]
        low, high = x.aminmax(dim=1, keepdim=True)
        return (x - low) / (high - low)

    def forward(self, x):
        return self.layers(x)


class Rbm(Twin):
    def __init__(self, classes):
        super().__init__()
        self.up, self.visible_bias = nn.Linear(512, 128), nn.Parameter(torch.zeros(512))

    def prepare(self, windows):
        return windows

    @torch.no_grad()
    def set_gradients(self, data):
        """Contrastive divergence in closed form, which saves autograd's work."""
        hidden = self.up(data).sigmoid_()
        drawn = torch.rand_like(hidden).lt_(hidden)
        chances = torch.addmm(self.visible_bias, drawn, self.up.weight).sigmoid_()
        sample = torch.rand_like(chances).lt_(chances)
        again = self.up(sample).sigmoid_()
        self.up.weight.grad = ((again.T @ sample - hidden.T @ data) / len(data)).float()
        self.up.bias.grad = (again - hidden).mean(0).float()
        self.visible_bias.grad = (sample - data).mean(0).float()


def separable(inputs, outputs):
    depthwise = nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs, bias=False)
    return nn.Sequential(depthwise, normed(nn.Conv2d(inputs, outputs, 1, bias=False)))


class Residual(nn.Module):
    def __init__(self, shortcut, *layers):
        super().__init__()
        self.shortcut, self.layers = shortcut, nn.Sequential(*layers)

    def forward(self, x):
        return (self.layers(x) + self.shortcut(x)).relu_()


class Rdscnn(Twin):
    def __init__(self, classes):
        super().__init__()

        def strided(inputs, outputs, size):
            return normed(nn.Conv2d(inputs, outputs, size, 2, size // 2, bias=False))

        def shrink(inputs, outputs):
            layers = separable(inputs, outputs), nn.ReLU(True), separable(outputs, outputs)
            return Residual(strided(inputs, outputs, 1), nn.MaxPool2d(3, 2, 1), *layers)

        first = Residual(strided(3, 16, 3), strided(3, 16, 3), nn.ReLU(True), separable(16, 16))
        self.layers = nn.Sequential(
            first, shrink(16, 32), shrink(32, 96), separable(96, 304), nn.ReLU(True)
        )
        self.plain = normed(nn.Conv2d(304, 304, 3, padding=1, bias=False))
        self.head = nn.Sequential(
            nn.Linear(304, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Linear(128, classes)
        )

    def prepare(self, windows):
        frames = windows[..., 0].unfold(1, 120, 60) * torch.hamming_window(120)
        levels = (torch.fft.rfft(frames).abs() + 1e-6).log10().mT[:, None]
        quarters = F.interpolate(levels, (64, 64), mode="bilinear").add(2.5).clamp(0, 4)
        return (1.5 - (quarters - torch.tensor([3.0, 2, 1])[:, None, None]).abs()).clamp(0, 1)

    def forward(self, x):
        x = self.layers(x)
        return self.head((x + self.plain(x).relu_()).mean((2, 3)))


class Dscnn(Twin):
    def __init__(self, classes):
        super().__init__()
        shapes = {"stem": (3, 3, 1, 24), "fine": (3, 3, 24, 16), "wide1": (3, 3, 24, 16)}
        shapes |= {"wide2": (3, 3, 16, 16), "point": (1, 1, 32, 23), "row": (1, 3, 32, 23)}
        shapes |= {"column": (3, 1, 23, 23), "head": (46, classes)}
        kernels = {name: 0.1 * torch.randn(shape).numpy() for name, shape in shapes.items()}
        self.network = torch_peer.Network(kernels, 24, 46)

    def prepare(self, windows):
        return windows.reshape(-1, 32, 32, 1).permute(0, 3, 1, 2)

    def forward(self, x):
        return self.network(x)


TWINS = {"gcnn": Gcnn, "ckam": Ckam, "dscnn": Dscnn, "sadbn": Dbn, "rbm": Rbm, "mlzsl": Rdscnn}


def parameters(name, classes):
    return sum(p.numel() for p in TWINS[name](classes).parameters())


def build(case, setup, threads):
    torch.set_num_threads(threads)
    layout = torch.channels_last if setup["channels_last"] else torch.contiguous_format
    twin = TWINS[case.name](case.classes).to(memory_format=layout)

    def prepare(windows):
        x = twin.prepare(windows)
        return x.contiguous(memory_format=layout) if x.ndim == 4 else x

    return twin, prepare, torch.autocast("cpu", torch.bfloat16, enabled=setup["bfloat16"])


def _fastest(job, repeats=2):
    job(warm_up=True)
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        job(warm_up=False)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def step_seconds(case, setup, threads):
    """Return the time of one Adam step, warm."""
    twin, prepare, precision = build(case, setup, threads)
    x, labels = prepare(torch.rand(case.examples, *case.shape)), torch.zeros(case.examples).long()
    batches = torch.randint(case.examples, (case.steps, case.batch))
    optimizer = torch.optim.Adam(twin.parameters(), 1e-3, fused=True)
    loss = torch.compile(twin.loss) if setup["compile"] else twin.loss

    def job(warm_up):
        for rows in batches[: 2 if warm_up else None]:
            optimizer.zero_grad()
            with precision:
                value = (
                    twin.set_gradients(x[rows])
                    if case.name == "rbm"
                    else loss(x[rows], labels[rows])
                )
            if value is not None:
                value.backward()
            optimizer.step()

    return _fastest(job) / case.steps


@torch.no_grad()
def window_seconds(case, setup, threads):
    """Return the time from a window to its probabilities, with batch norm folded away."""
    twin, in_float32, _ = build(case, setup, threads)
    windows, best = torch.rand(case.windows, *case.shape), []
    dtype = torch.bfloat16 if setup["bfloat16"] else torch.float32

    def prepare(batch):
        return in_float32(batch).to(dtype)

    torch.compiler.reset()  # It would compile only a few set-ups of one class.
    frozen = torch.compile(twin.eval().to(dtype), dynamic=False, options={"freezing": True})
    for size in (32, 256):

        def job(warm_up, size=size):
            for batch in windows.split(size):
                frozen(prepare(batch)).softmax(1)

        best.append(_fastest(job))
    return min(best) / case.windows
