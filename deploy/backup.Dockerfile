# deploy/backup, with the pg_dump and rclone that it needs.

FROM postgres:18-trixie
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates rclone \
    && rm -rf /var/lib/apt/lists/*
COPY deploy/backup /usr/local/bin/backup
USER 10001:10001
ENTRYPOINT ["backup"]
