"""The image graph on an NVIDIA GPU, through the CUDA or the TensorRT provider."""

import ctypes
import io
import logging
import platform
import sys
import threading
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from ctypes.util import find_library
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnxruntime

from egzsl_daemon.arrays import Floats, Pixels
from egzsl_daemon.encoder.folder import Manifest, Output
from egzsl_daemon.encoder.models import cache_path
from egzsl_daemon.encoder.runtime import SWAP_WHEELS, Provider, open_session
from egzsl_daemon.errors import UserError

log = logging.getLogger(__name__)

CUDA = "CUDAExecutionProvider"
TENSORRT = "TensorrtExecutionProvider"
BATCH_SIZES = (1, 4, 16, 64)
"""A new shape is slow the first time, so every batch is padded to one of these."""
_FIRST_DRIVER = {12: 525, 13: 580}  # by major version of CUDA
_COMPUTE_CAPABILITY = (75, 76)  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR


def why_no_gpu() -> str | None:
    """Asks the driver itself, since onnxruntime lists CUDA whether or not it can work."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed, or the container was started without its GPU"
    if status := driver.cuInit(0):
        return f"the NVIDIA driver offers no usable GPU (CUDA error {status})"
    return _why_unfit(driver)


def _why_unfit(driver: ctypes.CDLL) -> str | None:
    def ask(function: str, *arguments: int) -> int:
        answer = ctypes.c_int()
        getattr(driver, function)(ctypes.pointer(answer), *arguments)
        return answer.value

    cuda, device = _wheels_cuda(), ask("cuDeviceGet", 0)
    supported = divmod(ask("cuDriverGetVersion") // 10, 100)
    capability = tuple(ask("cuDeviceGetAttribute", part, device) for part in _COMPUTE_CAPABILITY)
    if cuda >= 13 and capability < (7, 5):
        found = ".".join(map(str, capability))
        need = f"a GPU of compute capability 7.5 (Turing) or later, and this one has {found}"
    elif supported[0] < cuda:
        found = ".".join(map(str, supported))
        first = _FIRST_DRIVER.get(cuda, f"for CUDA {cuda}")
        need = f"NVIDIA's driver {first} or later, and this one is for CUDA {found}"
    else:
        return None
    reason = f"this onnxruntime-gpu is built for CUDA {cuda}, which needs {need}"
    if cuda > 12 and supported[0] >= 12 and platform.machine() in ("x86_64", "AMD64"):
        reason += "; `pip install 'onnxruntime-gpu[cuda,cudnn]<1.27'` gives a build for CUDA 12"
    return reason


def _wheels_cuda() -> int:
    """The major version of CUDA that onnxruntime was built for, or 0."""
    return int((onnxruntime.cuda_version or "0").split(".")[0])


def gpu_attached() -> bool:
    """Whether the kernel has an NVIDIA GPU for us, even one that CUDA cannot use."""
    return Path("/dev/nvidiactl").exists()


def cuda_providers() -> list[Provider]:
    if CUDA not in onnxruntime.get_available_providers():
        raise UserError(f"this onnxruntime has no CUDA provider: run {SWAP_WHEELS}")
    with redirect_stdout(io.StringIO()):  # It prints, and stdout may be a script's JSON.
        onnxruntime.preload_dlls()
    return [(CUDA, {"arena_extend_strategy": "kSameAsRequested"})]


def tensorrt_usable() -> bool:
    """If one is installed that onnxruntime cannot use, the log says why."""
    with suppress(ImportError):
        __import__("tensorrt_libs")  # NVIDIA's wheel loads its libraries when imported.
    try:
        ctypes.CDLL("nvinfer_10.dll" if sys.platform == "win32" else "libnvinfer.so.10")
    except OSError:
        if find_spec("tensorrt_libs") or find_library("nvinfer"):
            log.warning(
                "Not using the TensorRT that is installed: onnxruntime needs version 10, "
                "which `pip install 'tensorrt-cu%d<11'` gives",
                _wheels_cuda() or 13,
            )
        return False
    if TENSORRT not in onnxruntime.get_available_providers():
        log.warning("Not using the TensorRT that is installed: this onnxruntime lacks its provider")
        return False
    return True


def tensorrt_provider(manifest: Manifest) -> Provider:
    """One engine for all batch sizes. Building it takes minutes, so it is cached."""
    engines = cache_path() / "tensorrt" / f"{manifest.fingerprint}-{onnxruntime.__version__}"
    with suppress(OSError):
        engines.mkdir(parents=True, exist_ok=True)
    picture = f"{manifest.image_size}x{manifest.image_size}x3"
    return TENSORRT, {
        "trt_fp16_enable": True,
        "trt_layer_norm_fp32_fallback": True,
        "trt_engine_cache_enable": engines.is_dir(),
        "trt_engine_cache_path": str(engines),
        "trt_profile_min_shapes": f"pixels:{BATCH_SIZES[0]}x{picture}",
        "trt_profile_opt_shapes": f"pixels:{BATCH_SIZES[-1]}x{picture}",
        "trt_profile_max_shapes": f"pixels:{BATCH_SIZES[-1]}x{picture}",
    }


class BoundEngine:
    """Runs padded batches through buffers that are allocated on the device once."""

    batch_size = BATCH_SIZES[-1]

    def __init__(
        self, graph: Path, manifest: Manifest, providers: Sequence[Provider], device: str = "cuda"
    ) -> None:
        self._session = open_session(graph, 1, providers)
        self.provider: str = self._session.get_providers()[0]
        wanted = providers[0] if isinstance(providers[0], str) else providers[0][0]
        if self.provider != wanted:
            raise UserError(
                f"{wanted} did not start, most often for want of its libraries: "
                "`pip install 'onnxruntime-gpu[cuda,cudnn]'` supplies CUDA's"
            )
        self._lock = threading.Lock()
        self._slots = [_Slot(self._session, size, manifest, device) for size in BATCH_SIZES]
        for slot in self._slots:
            slot.run(slot.padded, [])

    def run(self, pixels: Pixels, outputs: Sequence[Output]) -> list[Floats]:
        parts = []
        for start in range(0, len(pixels), self.batch_size):
            batch = pixels[start : start + self.batch_size]
            slot = next(slot for slot in self._slots if len(slot.padded) >= len(batch))
            with self._lock:
                parts.append(slot.run(batch, outputs))
        return [np.concatenate(output) for output in zip(*parts, strict=True)]


class _Slot:
    """The buffers of one batch size."""

    def __init__(
        self, session: onnxruntime.InferenceSession, size: int, manifest: Manifest, device: str
    ) -> None:
        allocate = onnxruntime.OrtValue.ortvalue_from_shape_and_type
        self.padded = np.zeros((size, manifest.image_size, manifest.image_size, 3), np.uint8)
        self._session = session
        self._input = allocate(self.padded.shape, np.uint8, device)
        self._outputs = {
            name: allocate((size, *shape), np.float32, device)
            for name, shape in manifest.outputs.items()
        }
        self._binding = session.io_binding()
        self._binding.bind_ortvalue_input("pixels", self._input)
        for name, output in self._outputs.items():
            self._binding.bind_ortvalue_output(name, output)

    def run(self, pixels: Pixels, outputs: Sequence[Output]) -> list[Floats]:
        """Outputs that are not asked for stay on the device."""
        self.padded[: len(pixels)] = pixels
        self._input.update_inplace(self.padded)
        self._binding.synchronize_inputs()
        self._session.run_with_iobinding(self._binding)
        self._binding.synchronize_outputs()
        return [np.array(self._outputs[name].numpy()[: len(pixels)]) for name in outputs]
