import numpy as np
import onnx
import pytest

from egzsl_daemon.encoder.cpu import CpuEngine
from egzsl_daemon.encoder.folder import PARITY, ModelFolder, cosines, image_graph
from egzsl_export import image_graphs
from egzsl_export.exporter import write_folder
from egzsl_export.samples import SHAPES
from support.models import tiny_source


@pytest.fixture(scope="module")
def tokens_computed(real_model):
    """How many tokens the default model's int8 graph computes for a picture."""
    import onnxruntime

    model = onnx.load(real_model / image_graph("int8"))
    kept = next(node.output[0] for node in model.graph.node if "Norm" in node.op_type)
    model.graph.output.append(onnx.ValueInfoProto(name=kept))
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    return lambda picture: len(session.run([kept], {"pixels": picture[None]})[0])


def test_only_a_picture_with_wholly_black_bars_takes_the_shortcut(real_model, tokens_computed):
    square, narrow, wide = ModelFolder.open(real_model).reference().pixels[:3]
    assert tokens_computed(square) == 197
    assert tokens_computed(wide) < 130 < tokens_computed(narrow) < 190
    for row, like in ((0, square), (223, square), (47, narrow), (176, narrow)):
        lit = wide.copy()
        lit[row, 100, 2] = 1
        assert tokens_computed(lit) == tokens_computed(like)


@pytest.mark.parametrize("shape", [1, 2], ids=SHAPES)
def test_frames_with_bars_stay_faithful(real_model, shape):
    reference = ModelFolder.open(real_model).reference()
    engine = CpuEngine(real_model / image_graph("int8"))
    (vectors,) = engine.run(reference.pixels[shape::3], ["vectors"])
    assert cosines(vectors, reference.image_vectors[shape::3]).min() >= PARITY


@pytest.mark.parametrize(("allowed_loss", "taken"), [(1, True), (-1, False)])
def test_a_shortcut_that_costs_too_much_is_left_out(tmp_path, monkeypatch, allowed_loss, taken):
    monkeypatch.setattr(image_graphs, "SHORTCUT_LOSS", allowed_loss)
    folder = write_folder(tiny_source(vision={"patch_size": 8}), tmp_path)
    graph = onnx.load(folder.path / image_graph("int8"), load_external_data=False).graph
    assert np.any([node.op_type == "Not" for node in graph.node]) == taken
