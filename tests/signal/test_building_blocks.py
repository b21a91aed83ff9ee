"""The one framing and the one envelope, in NumPy and in JAX."""

import jax.numpy as jnp
import numpy as np
import pytest
import scipy.signal

from bdx.signal import frames
from bdx.signal.envelope import squared_envelope, whitened

NOISE = np.random.default_rng(0).normal(size=(2, 101)).astype(np.float32)


@pytest.mark.parametrize("xp", [np, jnp])
@pytest.mark.parametrize(("size", "hop"), [(8, 2), (8, 8), (100, 50)])
def test_frames_are_the_slices_that_fit(xp, size, hop):
    want = [NOISE[:, start : start + size] for start in range(0, 101 - size + 1, hop)]
    found = frames.cut(xp.asarray(NOISE), size=size, hop=hop)
    np.testing.assert_array_equal(found, np.stack(want, axis=1))


@pytest.mark.parametrize("xp", [np, jnp])
def test_the_envelope_is_that_of_the_hilbert_transform(xp):
    centred = NOISE - NOISE.mean(-1, keepdims=True)
    lines = xp.fft.rfft(xp.asarray(centred))
    want = np.abs(scipy.signal.hilbert(centred)) ** 2
    np.testing.assert_allclose(4 * squared_envelope(lines[:, 1:], 101), want, atol=1e-4)


def test_whitening_keeps_only_the_phase():
    np.testing.assert_allclose(whitened(np.array([3 + 4j, -1e-9, 0])), [0.6 + 0.8j, -1, 0])
