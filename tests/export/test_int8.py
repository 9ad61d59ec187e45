import numpy as np
import pytest

from egzsl_daemon.encoder.runtime import open_session
from egzsl_export.graph import Graph
from egzsl_export.int8.operators import Int8Linear, Int8Operators
from egzsl_export.int8.rounding import round_weights


def run(ops, output, folder, **inputs):
    ops.graph.save(folder / "graph.onnx", folder / "weights.safetensors", {"y": output})
    return open_session(folder / "graph.onnx", 1).run(None, inputs)[0]


@pytest.fixture
def layer():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(2000, 20)) @ random.normal(size=(20, 200))
    inputs = (inputs + random.normal(size=inputs.shape)).astype(np.float32)
    weight = random.normal(size=(40, 200)).astype(np.float32)
    return inputs, weight, *round_weights(weight, inputs.T @ inputs / len(inputs))


def test_compensated_rounding_beats_rounding_to_nearest(layer):
    inputs, weight, levels, steps = layer
    nearest = np.rint(weight.T / steps)
    ours, plain = (np.std(inputs @ (each * steps - weight.T)) for each in (levels, nearest))
    assert ours < plain / 2


def test_the_largest_inputs_cannot_saturate_a_cpu_without_vnni(layer, tmp_path):
    _, weight, levels, steps = layer
    assert 255 * np.abs(levels[::2].astype(int) + levels[1::2]).max() < 2**15
    assert np.abs(levels).max() > 100

    ops = Int8Operators(Graph())
    x = ops.graph.input("x", np.float32, [8, 200])
    y = ops.linear(x, Int8Linear(weight, np.zeros_like(steps), levels, steps, "levels"))
    largest = np.full((8, 200), 127, np.float32)
    np.testing.assert_allclose(run(ops, y, tmp_path, x=largest), largest @ levels * steps, 1e-5)
