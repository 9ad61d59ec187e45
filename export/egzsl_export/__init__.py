"""From open_clip's weights to a model folder: graphs, tokenizer, manifest and parity check."""

import os

import egzsl_daemon  # noqa: F401  (turns off telemetry before the libraries below are imported)

# Guides to hub mirrors set these to decades, but the hub's HTTP client crashes beyond 24 days.
_LONGEST_TIMEOUT = 24 * 60 * 60
for _name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
    if int(os.environ.get(_name, 0)) > _LONGEST_TIMEOUT:
        os.environ[_name] = str(_LONGEST_TIMEOUT)
