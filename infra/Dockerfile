# From the project's root: docker build -f infra/Dockerfile -t telephony-bridge .
FROM python:3.13-slim AS build
ENV PATH=/opt/bridge/bin:$PATH HF_HOME=/opt/voices PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY requirements/run.txt .
RUN python -m venv /opt/bridge && pip install --no-deps --requirement run.txt
COPY pyproject.toml README.md ./
COPY bridge bridge
RUN pip install --no-deps . \
    && python -c 'from bridge.engines.piper import download; download("en_US-ljspeech-medium")'

FROM python:3.13-slim
RUN useradd --uid 10001 bridge && install -d -o bridge -m 700 /data
COPY --from=build /opt/bridge /opt/bridge
COPY --from=build --chown=bridge /opt/voices /opt/voices
WORKDIR /app
# Your own flows: --build-arg FLOWS=path/in/the/project. The brackets make bridge.toml optional.
ARG FLOWS=examples/flows
COPY $FLOWS flows
COPY bridge.tom[l] ./
ENV PATH=/opt/bridge/bin:$PATH HF_HOME=/opt/voices BRIDGE_DATA_DIR=/data BRIDGE_FLOWS=/app/flows
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=3s --start-period=20s \
    CMD ["python", "-c", "import os, urllib.request as r; r.urlopen(f'http://127.0.0.1:{os.getenv(\"PORT\", 8000)}/healthz')"]
ENTRYPOINT ["bridge"]
CMD ["serve", "--host", "0.0.0.0"]
