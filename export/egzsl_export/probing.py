"""Running pictures through a graph to see values inside it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from egzsl_daemon.arrays import Floats, Pixels
from egzsl_daemon.encoder.cores import usable_cores
from egzsl_daemon.encoder.runtime import open_session
from egzsl_export.graph import Graph
from egzsl_export.progress import steps

_BATCH = 8


def probe(
    graph: Graph, values: Sequence[str], pixels: Pixels, scratch: Path, title: str
) -> Iterator[list[Floats]]:
    """The named values, for one batch of pictures after another."""
    with TemporaryDirectory(dir=scratch) as folder:
        path = Path(folder, "probe.onnx")
        outputs = {str(index): value for index, value in enumerate(values)}
        graph.save(path, path.with_suffix(".safetensors"), outputs)
        session = open_session(path, usable_cores())
        for start in steps(range(0, len(pixels), _BATCH), title):
            yield session.run(None, {"pixels": pixels[start : start + _BATCH]})
        del session  # Windows cannot delete a file that is mapped.
