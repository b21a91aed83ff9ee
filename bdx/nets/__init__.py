"""Flax modules and their layers.

A classifier maps standardised windows `[batch, time, channel]` to logits, and sows the input of its
last layer as `intermediates/features`.

Inside a network, images are `[height, width, batch, channel]`. With the spatial axes in front,
convolution and pooling work on long contiguous rows and need no patch copies.
"""
