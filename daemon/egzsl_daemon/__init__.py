"""A camera classifier for the edge that keeps learning."""

import os

# Both libraries report to their makers unless told otherwise before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
