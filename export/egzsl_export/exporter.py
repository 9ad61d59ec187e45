"""Writing a model folder. A graph goes into it only if it agrees with open_clip."""

import hashlib
from pathlib import Path

import msgspec
import numpy as np
from safetensors.numpy import save

from egzsl_daemon.encoder import folder as layout
from egzsl_daemon.encoder.folder import Manifest, ModelFolder, Precision, Reference, TextShape
from egzsl_daemon.encoder.text import TextTower as ServedTextTower
from egzsl_daemon.encoder.tokenizer import Tokenizer
from egzsl_daemon.media.decode import FRAMING
from egzsl_export.graph import Graph
from egzsl_export.image_graphs import write_image_graphs
from egzsl_export.layers import ImageTower, TextTower
from egzsl_export.networks import text_network
from egzsl_export.operators import Operators
from egzsl_export.patches import patch_width
from egzsl_export.progress import say
from egzsl_export.samples import parity_pixels
from egzsl_export.source import Source, UnsupportedError
from egzsl_export.tokenizer import pad_id
from egzsl_export.towers import read_towers
from egzsl_export.whitening import whitened

_REFERENCE_TEXTS = [
    "a cat",
    "a photo of a forklift.",
    "A close-up of the Café's 2 doors, both open!",
]


def write_folder(source: Source, target: Path) -> ModelFolder:
    image, text = read_towers(source)
    with layout.staged(target) as stage:
        source.tokenizer.save(stage / layout.TOKENIZER, pretty=False)
        say("Computing reference vectors with open_clip")
        reference = _reference(source, image.size, stage)
        (stage / layout.REFERENCE).write_bytes(save(vars(reference)))

        parity = write_image_graphs(whitened(image, stage), reference, stage)
        say("Writing the text encoder")
        ops = Operators(Graph(text.weights), np.float32)
        outputs = {"vectors": text_network(ops, text)}
        ops.graph.save(stage / layout.TEXT_GRAPH, stage / layout.TEXT_WEIGHTS, outputs)

        manifest = _manifest(source, image, text, reference, parity, stage)
        vectors = ServedTextTower(ModelFolder(stage, manifest)).encode(_REFERENCE_TEXTS)
        if layout.cosines(vectors, reference.text_vectors).mean() < layout.EXACT:
            raise UnsupportedError("its text tower has layers that the exporter does not know")
        (stage / layout.MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
    return ModelFolder.open(target)


def _reference(source: Source, size: int, stage: Path) -> Reference:
    pixels = parity_pixels(size)
    tokens = Tokenizer(stage)(_REFERENCE_TEXTS)
    return Reference(
        pixels, source.encode_images(pixels), source.encode_tokens(tokens, pad_id(source.tokenizer))
    )


def _manifest(
    source: Source,
    image: ImageTower,
    text: TextTower,
    reference: Reference,
    parity: dict[Precision, float],
    stage: Path,
) -> Manifest:
    size = image.size
    mean, std = (tuple(map(float, source.preprocessing[key])) for key in ("mean", "std"))
    block = text.blocks[0]
    assert block.activation != "silu"
    return Manifest(
        name=source.name,
        fingerprint=_fingerprint(source, [size, mean, std, FRAMING, block.activation]),
        dimension=reference.image_vectors.shape[1],
        logit_scale=source.model.logit_scale.exp().item(),
        image_size=size,
        mean=mean,
        std=std,
        framing=FRAMING,
        patch_grid=image.grid,
        patch_width=patch_width(image),
        text=TextShape(
            context_length=source.model.context_length,
            heads=block.heads,
            causal=text.causal,
            activation=block.activation,
            norm_epsilon=text.last_norm.epsilon,
            pad_id=pad_id(source.tokenizer),
        ),
        parity=parity,
        reference_texts=_REFERENCE_TEXTS,
        files={file.name: file.stat().st_size for file in sorted(stage.iterdir())},
    )


def _fingerprint(source: Source, settings: list[object]) -> str:
    digest = hashlib.sha256(msgspec.json.encode(settings))
    for _, tensor in sorted(source.model.state_dict().items()):
        digest.update(np.ascontiguousarray(tensor).data)
    return digest.hexdigest()[:16]
