"""The tick's decision, ONNX loading and the shipped models. Training is in `policies.training`."""

import os

# onnxruntime otherwise stores an identifier and reports its use over the network. It reads this as it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
