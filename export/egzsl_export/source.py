"""Loading a trained open_clip model, by name or from a user's folder."""

import difflib
import json
import logging
import pickle
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import open_clip
import timm
import tokenizers
import torch

from egzsl_daemon.arrays import Floats, Pixels
from egzsl_daemon.encoder.cores import usable_cores
from egzsl_daemon.encoder.own_weights import CONFIG, OwnWeights
from egzsl_daemon.errors import UserError
from egzsl_daemon.text import read_text
from egzsl_export.progress import say
from egzsl_export.tokenizer import build_tokenizer


@dataclass(frozen=True)
class Source:
    """A model as open_clip runs it, which is the standard that every graph is held to."""

    name: str
    model: Any
    tokenizer: tokenizers.Tokenizer

    @property
    def preprocessing(self) -> dict[str, Any]:
        return dict(open_clip.get_model_preprocess_cfg(self.model))

    @torch.inference_mode()
    def encode_images(self, pixels: Pixels) -> Floats:
        mean, std = (torch.tensor(self.preprocessing[key]) for key in ("mean", "std"))
        images = ((torch.tensor(pixels) / 255 - mean) / std).permute(0, 3, 1, 2)
        return np.asarray(self.model.encode_image(images, normalize=True))

    @torch.inference_mode()
    def encode_tokens(self, rows: list[list[int]], pad_id: int) -> Floats:
        padded = [row + [pad_id] * (self.model.context_length - len(row)) for row in rows]
        return np.asarray(self.model.encode_text(torch.tensor(padded), normalize=True))


class UnsupportedError(UserError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"This model cannot be exported: {what}. Plain vision transformers can, "
            "such as ViT-B-16/openai, ViT-B-32/openai and hf-hub:timm/ViT-B-16-SigLIP2."
        )


def load_source(name: str) -> Source:
    """Always with trained weights, and with the activation that they were trained with."""
    torch.set_num_threads(usable_cores())
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    architecture, tag = (name, None) if name.startswith("hf-hub:") else _known_pair(name)
    quick_gelu = bool(tag and open_clip.get_pretrained_cfg(architecture, tag).get("quick_gelu"))
    try:
        config = open_clip.get_model_config(architecture)
        _refuse_before_download(config)
        tokenizer = build_tokenizer(config["text_cfg"])
        say("Fetching the weights")
        model = open_clip.create_model(
            architecture, tag, force_quick_gelu=quick_gelu, require_pretrained=True
        )
    except UserError:
        raise
    except Exception as error:  # The hub, its HTTP client and open_clip each have their own.
        raise UserError(
            f"Cannot fetch {name}: {_briefly(error)} For a host with no "
            "network, run `egzsl-daemon export FOLDER` elsewhere and pass the folder as --model."
        ) from error
    return Source(name, model.eval(), tokenizer)


def load_own_source(name: str, folder: Path) -> Source:
    """Nothing in the folder runs as code: weights are read as tensors, and the rest as JSON."""
    torch.set_num_threads(usable_cores())
    own = OwnWeights.find(folder)
    assert own is not None
    try:
        config = _own_config(own.config)
        tokenizer = build_tokenizer(config["model_cfg"]["text_cfg"], own.tokenizer)
        # Given the folder itself, open_clip would choose among its files, and pass over a .pt.
        with TemporaryDirectory() as chosen:
            Path(chosen, CONFIG).write_text(json.dumps(config))
            link = "model.safetensors" if own.weights.suffix == ".safetensors" else "model.pth"
            Path(chosen, link).symlink_to(own.weights)
            model = open_clip.create_model(
                f"local-dir:{chosen}", require_pretrained=True, weights_only=True
            )
    except UserError:
        raise
    except pickle.UnpicklingError as error:  # torch's own words advise loading it unsafely
        raise UserError(
            f"{own.weights} is damaged, or holds more than tensors and so could run code. "
            "Save the model's state_dict alone, best as .safetensors."
        ) from error
    except Exception as error:  # Each of the loaders has its own.
        raise UserError(f"Cannot load the model in {folder}: {_briefly(error)}") from error
    if own.model_name() != name:
        raise UserError(f"The files in {folder} changed while they were read. Try again.")
    return Source(name, model.eval(), tokenizer)


def _own_config(path: Path) -> dict[str, Any]:
    try:
        config: dict[str, Any] = json.loads(read_text(path))
        vision = config["model_cfg"]["vision_cfg"]
        _refuse_before_download(config["model_cfg"])
    except json.JSONDecodeError as error:
        raise UserError(f"{path} is not JSON: {error}.") from error
    except (KeyError, TypeError) as error:
        raise UserError(f'{path} needs a "model_cfg" with "vision_cfg" and "text_cfg".') from error
    # With these, timm would load further files, from anywhere.
    tower = vision.get("timm_model_name")
    if vision.get("timm_model_kwargs") or (tower and tower not in timm.list_models()):
        raise UnsupportedError("its image tower is not one of timm's own, as timm builds it")
    return config


def _briefly(error: Exception) -> str:
    return " ".join(str(error).split())[:300]


def _known_pair(name: str) -> tuple[str, str]:
    known = {f"{pair[0]}/{pair[1]}": pair for pair in open_clip.list_pretrained()}
    if name not in known:
        nearest = " or ".join(difflib.get_close_matches(name, known, n=2)) or "ViT-B-16/openai"
        raise UserError(f"{name} is no folder and no open_clip model. Did you mean {nearest}?")
    architecture, tag = known[name]
    return architecture, tag


def _refuse_before_download(config: dict[str, Any]) -> None:
    vision, text = config.get("vision_cfg"), config["text_cfg"]
    if vision is None or "multimodal_cfg" in config:
        raise UnsupportedError("it is not a pair of an image tower and a text tower")
    is_resnet = isinstance(vision.get("layers"), list | tuple)
    if is_resnet or "siglip" not in (vision.get("timm_model_name") or "siglip"):
        raise UnsupportedError("its image tower is not CLIP's or SigLIP's transformer")
    if text.get("hf_model_name") or text.get("text_arch", "clip") != "clip":
        raise UnsupportedError("its text tower is not CLIP's or SigLIP's transformer")
    cleaning = (text.get("tokenizer_kwargs") or {}).get("clean")
    if cleaning != ("canonicalize" if text.get("hf_tokenizer_name") else None):
        raise UnsupportedError("its tokenizer is not CLIP's or SigLIP's")
