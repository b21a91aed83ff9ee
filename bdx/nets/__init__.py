"""The networks, written to be read beside their papers, and their layers.

A classifier maps its front end's output to logits, and sows the input of its last layer as
`intermediates/features`. Signals are `[batch, time, channel]`. A network takes images as
`[batch, height, width, channel]`, and its layers work on `[height, width, batch, channel]`.
"""
