"""Pure functions on arrays.

A signal with channels is `[..., time, channel]`, as in a Recording. A function that treats each
channel by itself, such as `frames.cut`, takes `[..., time]`, where any leading axes are a batch.

`frames` and `envelope` are the building blocks, and work in NumPy and in JAX.
"""
