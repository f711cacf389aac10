# A RunPod serverless worker: Pagemill beside vLLM, in the image of vllm.Dockerfile.
#
#   docker build --tag pagemill-vllm - < deploy/vllm.Dockerfile
#   docker build --file deploy/runpod.Dockerfile --tag pagemill-runpod .

FROM pagemill-vllm
# RunPod mounts its volume for root.
USER root
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-liberation fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/*
# In an environment of its own, so that Pagemill's versions replace none of vLLM's.
RUN --mount=type=bind,target=/source,rw \
    python3 -m venv /opt/pagemill \
    && /opt/pagemill/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[runpod]"
ENV PYTHONUNBUFFERED=1
ENTRYPOINT ["/opt/pagemill/bin/pagemill", "runpod"]
