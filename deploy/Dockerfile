# From the repository's root: docker build -f deploy/Dockerfile -t bluffwatch .
FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/bluffwatch
WORKDIR /source
COPY deploy/requirements.lock deploy/
RUN /opt/bluffwatch/bin/pip install --no-cache-dir --no-deps -r deploy/requirements.lock
# bluffwatch/ holds three symlinks to the folders beside it, so all four must keep their places.
COPY pyproject.toml README.md ./
COPY schemas schemas
COPY streams streams
COPY workers workers
COPY bluffwatch bluffwatch
RUN /opt/bluffwatch/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim-bookworm
RUN groupadd --gid 10001 bluffwatch \
    && useradd --uid 10001 --gid 10001 --no-create-home --no-log-init bluffwatch \
    && install -d -o 10001 -g 10001 /var/lib/bluffwatch /run/scrape
COPY --from=build /opt/bluffwatch /opt/bluffwatch
ENV PATH=/opt/bluffwatch/bin:$PATH PYTHONUNBUFFERED=1 BLUFFWATCH_LOG_FORMAT=json
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/bluffwatch
EXPOSE 8400 9400
ENTRYPOINT ["bluffwatch"]
CMD ["--help"]
