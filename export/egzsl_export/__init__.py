"""From open_clip's weights to a model folder: graphs, tokenizer, manifest and parity check."""

import egzsl_daemon  # noqa: F401  (turns off telemetry before the libraries below are imported)
