"""A model as one ONNX file. The graph is derived by tracing the model's own JAX code."""
