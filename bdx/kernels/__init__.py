"""Fast forms of convolution, pooling and normalisation, behind plain signatures."""
