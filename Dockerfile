# Two targets: `cpu`, the default, and `gpu`. See docs/deployment.md.

FROM python:3.14-slim-trixie AS base
ENV PATH=/opt/egzsl/venv/bin:$PATH

FROM base AS builder
ENV UV_LINK_MODE=copy VIRTUAL_ENV=/opt/egzsl/venv
RUN pip install --no-cache-dir uv==0.14.1 && python -m venv --without-pip /opt/egzsl/venv
WORKDIR /opt/egzsl/source
COPY pyproject.toml README.md LICENSE ./
COPY daemon daemon
COPY export export

# The model is exported here, once, so that a container needs neither torch nor the internet.
FROM builder AS model
ARG MODEL=ViT-B-16/openai
RUN --mount=type=cache,target=/root/.cache \
    uv pip install . && egzsl-daemon export /opt/egzsl/model --model "$MODEL"

# Serving needs none of these. `--build-arg OMIT=` keeps them, as `--head ios` requires.
FROM builder AS lean
ARG OMIT="onnx open_clip_torch torch"
RUN for package in $OMIT; do echo "$package"; done > omitted.txt

# The two onnxruntime wheels overwrite each other, so each target leaves the other's out.
FROM lean AS cpu-packages
RUN --mount=type=cache,target=/root/.cache \
    echo onnxruntime-gpu >> omitted.txt \
    && uv pip install --compile-bytecode --excludes omitted.txt . onnxruntime

# `--build-arg "ONNXRUNTIME=<1.27"` gives the build for CUDA 12.
FROM lean AS gpu-packages
ARG ONNXRUNTIME=""
RUN --mount=type=cache,target=/root/.cache \
    echo onnxruntime >> omitted.txt \
    && uv pip install --compile-bytecode --excludes omitted.txt \
        . "onnxruntime-gpu[cuda,cudnn]$ONNXRUNTIME"

FROM base AS runtime
RUN useradd --uid 10001 --user-group --home-dir /var/lib/egzsl --create-home egzsl
COPY --from=model --chown=10001:10001 /opt/egzsl/model /opt/egzsl/model
ENV EGZSL_MODEL=/opt/egzsl/model \
    EGZSL_HTTP=0.0.0.0:9480 \
    EGZSL_STATE_DIR=/var/lib/egzsl/state \
    XDG_CACHE_HOME=/var/lib/egzsl/cache
USER 10001:10001
VOLUME /var/lib/egzsl
EXPOSE 9480
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:9480/healthz')"]
ENTRYPOINT ["egzsl-daemon"]
CMD ["run"]

# Without a working GPU this one stops and says why, rather than serve slowly.
FROM runtime AS gpu
COPY --from=gpu-packages /opt/egzsl/venv /opt/egzsl/venv
ENV EGZSL_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility
# GKE mounts the driver here, and does not tell the loader.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64

FROM runtime AS cpu
COPY --from=cpu-packages /opt/egzsl/venv /opt/egzsl/venv
ENV EGZSL_DEVICE=cpu
