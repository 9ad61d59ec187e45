"""Opening onnxruntime sessions, with the settings that all of ours share."""

import re
from collections.abc import Sequence
from functools import cache
from importlib import metadata
from pathlib import Path

import onnxruntime

from egzsl_daemon.errors import UserError

CPU = "CPUExecutionProvider"
Provider = str | tuple[str, dict[str, object]]
SWAP_WHEELS = (
    "`pip uninstall -y onnxruntime onnxruntime-gpu`, "
    "then `pip install 'onnxruntime-gpu[cuda,cudnn]'`"
)
_FATAL_ONLY = 4  # Every failure reaches us as an exception or a missing provider.


def open_session(
    graph: Path, threads: int, providers: Sequence[Provider] = (CPU,), lasting: bool = True
) -> onnxruntime.InferenceSession:
    """One that is not `lasting` reads its weights in place, so closing it frees them in full."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    # A spinning thread would burn an idle host's power, and a busy host's decoding time.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.disable_prepacking", "0" if lasting else "1")
    # Export has fused what can be fused, so searching for more only delays the start.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        # Left to itself, onnxruntime swaps a provider that fails for the CPU and says nothing.
        return onnxruntime.InferenceSession(graph, options, providers, enable_fallback=False)
    except Exception as error:  # onnxruntime's errors share no narrower base.
        raise UserError(f"Cannot load {graph}: {cause(error)}") from error


def cause(error: Exception) -> str:
    """On one line. onnxruntime wraps CUDA's few words in C++ signatures and source paths."""
    text = " ".join(str(error).split())
    if "no kernel image is available" in text:
        return "this onnxruntime-gpu has no code for this GPU; docs/models.md lists its GPUs"
    failure = re.search(r"CU[A-Z]+ failure \d+: [^;]+?(?= ;)", text)
    return failure[0] if failure else text


@cache
def require_one_wheel() -> None:
    wheels = ("onnxruntime", "onnxruntime-gpu")
    if all(any(metadata.distributions(name=wheel)) for wheel in wheels):
        raise UserError(
            "onnxruntime and onnxruntime-gpu are both installed, and overwrite each other. Run "
            f"{SWAP_WHEELS}."
        )
