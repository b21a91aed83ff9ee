"""A residual network with selective kernels (Zhou, Zeng, Liu and Ma)."""

from dataclasses import dataclass
from typing import ClassVar

from bdx.methods.recipe import Fit, Job, Method, TrainingConfig, train_networks
from bdx.nets.ckam import MIN_WINDOW, SelectiveKernelResNet
from bdx.swarm.space import Ranges


@dataclass(frozen=True)
class Config:
    """The paper's training. Ablation B has no shortcuts, and A no selective kernels either."""

    training: TrainingConfig = TrainingConfig(50, 128, 1e-3, "epochs", factor=0.8, every=10.0)
    ablation_a: bool = False
    ablation_b: bool = False


@dataclass(frozen=True)
class SpaceConfig(Ranges):
    """The lowest and the highest value of each variable."""

    NETWORK: ClassVar = SelectiveKernelResNet
    WIDTH_STEPS: ClassVar = {"stem_channels": 8, "fused_channels": 32}

    stem_channels: tuple[int, ...] = (4, 16)
    fused_channels: tuple[int, ...] = (4, 32)
    learning_rate: tuple[float, ...] = (1e-4, 3e-2)


def fit(config: Config, job: Job) -> list[Fit]:
    """Train the network."""
    selective, shortcuts = not config.ablation_a, not (config.ablation_a or config.ablation_b)
    network = SelectiveKernelResNet(job.classes, selective=selective, shortcuts=shortcuts)
    return train_networks(network, config.training, job)


METHOD = Method(
    Config(), fit, SpaceConfig(), window=2048, min_window=MIN_WINDOW, network=SelectiveKernelResNet
)
