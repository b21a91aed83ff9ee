"""What the kernels' tests compare with: the plain forms in `jax.lax` and Flax, on seeded inputs."""

import flax.linen as nn
import jax
import numpy as np


def draw(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def plain_conv_1d(x, kernel, stride, padding):
    layout = ("NWC", "WIO", "NWC")
    return jax.lax.conv_general_dilated(x, kernel, [stride], [padding], dimension_numbers=layout)


def plain_conv_2d(x, kernel, stride=1, groups=1):
    return jax.lax.conv_general_dilated(
        x,
        kernel,
        window_strides=(stride, stride),
        padding=[(size // 2, size // 2) for size in kernel.shape[:2]],
        dimension_numbers=("HWNC", "HWIO", "HWNC"),
        feature_group_count=groups,
    )


def plain_pool_2d(x, size=2):
    return jax.lax.reduce_window(x, -np.inf, jax.lax.max, (size, size, 1, 1), (2, 2, 1, 1), "SAME")


def plain_norm(x, norm, train):
    variables = {
        "params": {"scale": norm.scale, "bias": norm.bias},
        "batch_stats": {"mean": norm.mean, "var": norm.var},
    }
    layer = nn.BatchNorm(use_running_average=not train, momentum=0.9)
    output, changed = layer.apply(variables, x, mutable="batch_stats")
    return output, norm._replace(**changed["batch_stats"])
