# Every Pagemill process, and the CPU engine. On a GPU the model runs in vLLM's own image.
#
#   docker build --file deploy/Dockerfile --tag pagemill .

FROM python:3.13-slim-trixie AS build
RUN python -m venv /opt/pagemill
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/root/.cache/pip \
    /opt/pagemill/bin/pip install --constraint constraints.txt ".[tracing]"

FROM python:3.13-slim-trixie
# Without the fonts, text in a font that a PDF does not embed is drawn wrongly or not at all.
# Tesseract reads the scripts that the built-in line reader lacks.
# curl is for health checks, and tini reaps the decoding processes that outlive their parents.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        curl fonts-liberation fonts-noto-cjk tini tesseract-ocr \
        $(for model in amh ara asm bel ben bul ell fas guj heb hin hye kan kat kaz khm kor lao \
            mal mar mkd mya nep ori pan pus rus sin srp tam tel tha ukr urd vie yid; \
            do echo tesseract-ocr-$model; done) \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/cache/pagemill pagemill \
    && install --directory --owner pagemill --group pagemill /var/cache/pagemill
COPY --from=build /opt/pagemill /opt/pagemill
ENV PATH=/opt/pagemill/bin:$PATH \
    PAGEMILL_CACHE_DIR=/var/cache/pagemill \
    PYTHONUNBUFFERED=1
USER 10001:10001
EXPOSE 8080
ENTRYPOINT ["tini", "--"]
CMD ["pagemill", "--help"]
