FROM python:3.12-slim AS build
# For example: --build-arg EXTRAS=anthropic,mcp
ARG EXTRAS=""
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY alembic alembic
COPY sql sql
COPY deploy/claude-code deploy/claude-code
COPY rumen rumen
RUN python -m venv /opt/rumen \
    && /opt/rumen/bin/pip install --no-cache-dir -c constraints.txt ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.12-slim
RUN useradd --uid 10001 --user-group --create-home rumen
COPY --from=build /opt/rumen /opt/rumen
ENV PATH="/opt/rumen/bin:$PATH" PYTHONUNBUFFERED=1
# By number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
WORKDIR /home/rumen
ENTRYPOINT ["rumen"]
CMD ["run"]
