"""ONNX models, lowered to affine layers and activations."""

from nnpop.readers.onnx.graph import lower, parse, read_onnx

__all__ = ["lower", "parse", "read_onnx"]
