"""Fast forms of convolution, pooling and normalisation, behind plain signatures.

Each equals a few lines of `jax.lax`, which tests/kernels spells out. All optimisation barriers and
compiler options are in this folder. The forms are those for a CPU, except in `accelerator`, and
`backend` chooses between the two.

Signals are `[batch, time, channel]`. Images are `[height, width, batch, channel]`: with the spatial
axes in front, convolution and pooling work on long contiguous rows and need few patch copies.
Channel-first layouts are no faster than XLA's own convolution.
"""
