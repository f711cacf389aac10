# vLLM's image, with the transformers that CI runs beside it. The stock image holds whichever was
# newest on the day of its build, and that has broken the default model before.
#
#   docker build --tag pagemill-vllm - < deploy/vllm.Dockerfile
#
# For a driver older than 580, add --build-arg VARIANT=-cu129.

ARG VARIANT=""
FROM vllm/vllm-openai:v0.32.0${VARIANT}
# A new volume takes its owner from the folder that it is mounted on.
RUN pip install --no-cache-dir transformers==5.19.0 \
    && getent passwd 2000 \
    && install --directory --owner 2000 --group 0 --mode 775 /home/vllm/.cache
USER 2000:0
WORKDIR /home/vllm
