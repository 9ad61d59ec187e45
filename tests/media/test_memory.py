"""Small files that unpack to the largest pictures allowed."""

import struct
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from egzsl_daemon.errors import BadInputError
from egzsl_daemon.media.colour import to_rgb
from egzsl_daemon.media.decode import read_pixels

SIDE = 10_900
DECODE_AT_ONCE = """
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from egzsl_daemon.media.decode import read_views

whole = Path(sys.argv[1]).read_bytes()
files = [whole[: len(whole) * 9 // 10]] * 2 + [whole] * 2
with ThreadPoolExecutor(len(files)) as threads:
    kept = [threads.submit(read_views, data, 224, [(0, 0, 0.02, 0.02)]) for data in files]
assert [each.exception() is None for each in kept] == [False, False, True, True]
print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_does_not_grow_with_the_threads_or_with_the_errors_that_are_kept(tmp_path):
    Image.new("LA", (SIDE, SIDE), (90, 200)).save(tmp_path / "huge.png", compress_level=1)
    command = [sys.executable, "-c", DECODE_AT_ONCE, tmp_path / "huge.png"]

    peak = 1024 * int(subprocess.check_output(command, timeout=600))

    assert peak < 1.75 * 4 * SIDE**2  # Pillow holds a pixel in four bytes.


@pytest.mark.parametrize("factor", [1, 3])
def test_converting_in_bands_changes_no_pixel(factor):
    noise = np.random.default_rng(0).integers(0, 256, (1501, 1999, 4), np.uint8)
    picture = Image.fromarray(noise)
    whole = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    assert to_rgb(picture, factor).tobytes() == whole.convert("RGB").reduce(factor).tobytes()


def test_a_tiny_tiff_with_a_vast_tile_is_refused():
    tags = {256: 16, 257: 16, 258: 8, 259: 8, 262: 1, 322: 40_000, 323: 40_000, 324: 8, 325: 1}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    with pytest.raises(BadInputError, match="more than 120,000,000 pixels"):
        read_pixels(b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4), 224)
