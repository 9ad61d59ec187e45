"""The IOS head as the paper states it: every class, for every frame, padded, in open_clip."""

import numpy as np
import torch
from torch.nn.functional import cosine_similarity

from egzsl_daemon.encoder.tokenizer import Tokenizer
from egzsl_daemon.model.ios.text_weights import load_text_tower
from egzsl_daemon.model.training_set import TaughtClass, TrainingSet


class PlainForm:
    def __init__(self, folder):
        self.scale = folder.manifest.logit_scale
        self.context_length = folder.manifest.text.context_length
        self.model = load_text_tower(folder)
        self.start, self.stop, self.end = Tokenizer(folder.path)(["."])[0]

    def encode(self, spans):
        """f_T: open_clip's own forward pass, with the spans in place of some token embeddings."""
        tokens = torch.zeros(len(spans), self.context_length, dtype=torch.long)
        for row, span in zip(tokens, spans, strict=True):
            row[0], row[len(span) + 1], row[len(span) + 2] = self.start, self.stop, self.end

        def put_spans(module, inputs, embeddings):
            for row, span in enumerate(spans):
                embeddings[row, 1 : len(span) + 1] = span

        with self.model.token_embedding.register_forward_hook(put_spans):
            return self.model(tokens)

    def logits(self, x, spans, pool, encode=None):
        """Equations 3 to 9, with a key map of one layer."""
        (layer,) = pool.key_map
        rows = []
        for frame in torch.as_tensor(x):
            key = layer[:, :-1] @ frame + layer[:, -1]
            cosines, pairs = cosine_similarity(key, pool.keys).sort(descending=True, stable=True)
            bias = torch.zeros(self.context_length, spans[0].shape[1])
            for weight, pair in zip(cosines[:3].softmax(dim=0), pairs, strict=False):
                bias[: len(pool.prompts[pair])] += weight * pool.prompts[pair]
            bias = pool.config.bias_strength * bias
            classifiers = (encode or self.encode)([span + bias[: len(span)] for span in spans])
            rows.append(self.scale * cosine_similarity(frame, classifiers))
        return torch.stack(rows)

    def head_logits(self, x, head):
        return self.logits(x, [served.span for served in head.classes], head.pool).numpy()


class Scenes:
    """Made-up embeddings that lie near their class's name, and curricula drawn from them."""

    def __init__(self, text):
        self.text = text

    def frames(self, name, count, seed=0):
        (centre,) = self.text.encode([f"a photo of a {name}."])
        look = np.random.default_rng(list(name.encode())).normal(size=len(centre))
        noise = np.random.default_rng([seed, *name.encode()]).normal(size=(count, len(centre)))
        rows = centre + 0.1 * look + 0.05 * noise
        return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)

    def training_set(self, sessions, closed=None):
        """`sessions` maps each session's number to the count of shots that each class gets."""
        classes, shots = {}, []
        for number, counts in sessions.items():
            for name, count in counts.items():
                classes.setdefault(name, TaughtClass(name, name, session=number))
                label = list(classes).index(name)
                for n, row in enumerate(self.frames(name, count, seed=number)):
                    shots.append((f"{name}-{number}-{n}", row, label, number))
        ids, rows, labels, numbers = zip(*shots, strict=True) if shots else ((), (), (), ())
        return TrainingSet(
            tuple(classes.values()),
            ids,
            np.array(rows, np.float32).reshape(-1, self.text.dimension),
            np.array(labels, np.intp),
            np.array(numbers, np.intp),
            max(sessions, default=0) if closed is None else closed,
        )
