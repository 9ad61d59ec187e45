"""What a user could assemble instead of the daemon: a batched Kafka loop around the same weights.

Run by speed.py as: peers.py ENGINE BROKERS TOPIC ONNX_FILE
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
from confluent_kafka import Consumer, Producer
from PIL import Image, ImageOps

import egzsl_export  # noqa: F401 (sets up onnxruntime and the hub before they are imported)

sys.modules["openvino_telemetry"] = None  # OpenVINO reports usage if it can import this

BATCH, CLASSES, SIZE = 8, 100, 224
MEAN = np.float32([0.48145466, 0.4578275, 0.40821073])
STD = np.float32([0.26862954, 0.26130258, 0.27577711])
CORES = len(os.sched_getaffinity(0))


def load_visual():
    import open_clip

    return open_clip.create_model("ViT-B-16-quickgelu", pretrained="openai").visual.eval()


def export_plain(path):
    import torch

    example = (torch.zeros(2, 3, SIZE, SIZE),)
    torch.onnx.export(load_visual(), example, path, input_names=["x"], dynamic_shapes=({0: "n"},))


def open_engine(name, onnx_file):
    """A function from normalised NCHW pictures to embeddings."""
    if name.startswith("torch"):
        import torch

        device = "cuda" if name == "torch-fp16" else "cpu"
        dtype = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[name[6:]]
        visual = load_visual().to(device, dtype)
        torch.set_grad_enabled(False)
        return lambda x: visual(torch.from_numpy(x).to(device, dtype)).float().cpu().numpy()
    if name == "onnx":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = CORES
        session = onnxruntime.InferenceSession(onnx_file, options, ["CPUExecutionProvider"])
        return lambda x: session.run(None, {"x": x})[0]
    if name == "openvino":
        return open_openvino(onnx_file)
    return lambda x: x[:, 0].reshape(len(x), -1)[:, :512]  # "no-encoder"


def open_openvino(onnx_file):
    """As its guide advises for throughput: a fixed shape, the hint, and parallel requests.

    It chooses bf16 by itself where the CPU has it.
    """
    import openvino

    model = openvino.Core().read_model(onnx_file)
    model.reshape([1, 3, SIZE, SIZE])
    compiled = openvino.compile_model(model, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"})
    requests = openvino.AsyncInferQueue(compiled)

    def keep(request, row):
        row[:] = request.get_output_tensor().data[0]

    def encode(x):
        rows = np.empty((len(x), 512), np.float32)
        for picture, row in zip(x, rows, strict=True):
            requests.start_async(picture[None], row)
        requests.wait_all()
        return rows

    requests.set_callback(keep)
    return encode


def normalised(pixels):
    return np.moveaxis((np.asarray(pixels, np.float32) / 255 - MEAN) / STD, -1, -3)


def preprocess(data):
    """open_clip's steps, with the daemon's framing, on a JPEG decoded at a reduced scale."""
    picture = Image.open(BytesIO(data))
    picture.draft("RGB", (SIZE, SIZE * picture.height // picture.width))
    return normalised(ImageOps.pad(picture.convert("RGB"), (SIZE, SIZE), Image.BICUBIC))


def classifier(engine):
    weights = np.random.default_rng(0).normal(size=(512, CLASSES)).astype(np.float32)
    decoders = ThreadPoolExecutor(CORES)

    def classify(values):
        embeddings = engine(np.stack(list(decoders.map(preprocess, values))))
        return [json.dumps({"label": int(best)}) for best in (embeddings @ weights).argmax(axis=1)]

    return classify


def relay(name):
    """The bare loop for embedding messages: consume, parse and produce."""
    import msgspec

    loads = json.loads if name == "bare-json" else msgspec.json.decode
    dumps = json.dumps if name == "bare-json" else msgspec.json.encode
    return lambda values: [dumps({"camera": loads(value)["camera"]}) for value in values]


def main(name, brokers, topic, onnx_file):
    bare = name.startswith("bare")
    handle = relay(name) if bare else classifier(open_engine(name, onnx_file))
    batch = 500 if bare else 64 if name == "torch-fp16" else BATCH
    client = {"bootstrap.servers": brokers}
    reading = {"group.id": topic, "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 5}
    consumer, producer = Consumer(client | reading), Producer(client)
    consumer.subscribe([topic])
    while True:
        values = [m.value() for m in consumer.consume(batch, 0.02) if m.error() is None]
        for answer in handle(values) if values else ():
            producer.produce(f"{topic}.predictions", answer)
        producer.poll(0)


if __name__ == "__main__":
    export_plain(sys.argv[2]) if sys.argv[1] == "export" else main(*sys.argv[1:])
