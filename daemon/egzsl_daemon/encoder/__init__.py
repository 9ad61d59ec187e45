"""The frozen CLIP encoders, run by onnxruntime from an exported model folder."""
