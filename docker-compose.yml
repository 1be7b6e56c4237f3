# A local Mnestra with sample data, and Rumen on its schedule. See docs/running.md.
# The default passwords suit sample data on loopback. Set both variables before storing anything real.
name: rumen

x-owner-password: &owner-password ${POSTGRES_PASSWORD:-mnestra}
x-worker-password: &worker-password ${WORKER_PASSWORD:-rumen}
x-postgres: &postgres pgvector/pgvector:pg17
x-rumen: &rumen
  build:
    context: .
    args: { EXTRAS: "anthropic,openai" } # so that RUMEN_LLM and RUMEN_LEARN can name either
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  db:
    image: *postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: mnestra
      POSTGRES_DB: mnestra
      POSTGRES_PASSWORD: *owner-password
    ports: ["127.0.0.1:${POSTGRES_PORT:-54329}:5432"]
    volumes:
      - mnestra:/var/lib/postgresql/data
      - ./sql/mnestra.sql:/docker-entrypoint-initdb.d/10-mnestra.sql:ro
      - ./sql/sample.sql:/docker-entrypoint-initdb.d/20-sample.sql:ro
    healthcheck:
      # Over TCP: while the files above load, a temporary server answers on the socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mnestra, --dbname=mnestra]
      interval: 2s
      timeout: 5s
      retries: 30
      start_period: 30s

  migrate:
    <<: *rumen
    command: [migrate]
    environment:
      RUMEN_DATABASE_URL: postgresql://mnestra@db/mnestra
      PGPASSWORD: *owner-password # outside the URL, where it would need escaping
    depends_on:
      db: { condition: service_healthy }

  role:
    image: *postgres
    user: postgres
    entrypoint: [psql, --no-psqlrc, --quiet, --set=ON_ERROR_STOP=1]
    command: [--file=/sql/role.sql, --file=/deploy/compose/password.psql]
    environment:
      PGHOST: db
      PGUSER: mnestra
      PGDATABASE: mnestra
      PGPASSWORD: *owner-password
      WORKER_PASSWORD: *worker-password
    volumes:
      - ./sql/role.sql:/sql/role.sql:ro
      - ./deploy/compose/password.psql:/deploy/compose/password.psql:ro
    depends_on:
      migrate: { condition: service_completed_successfully }

  rumen:
    <<: *rumen
    command: [run]
    restart: unless-stopped
    stop_grace_period: 1m
    environment:
      RUMEN_DATABASE_URL: postgresql://rumen_worker@db/mnestra
      PGPASSWORD: *worker-password
      RUMEN_SCHEDULE: ${RUMEN_SCHEDULE:-0 3 * * *}
      RUMEN_TIMEZONE: ${RUMEN_TIMEZONE:-UTC}
      RUMEN_WEBHOOK_URL: ${RUMEN_WEBHOOK_URL:-}
      RUMEN_HEALTHCHECK_URL: ${RUMEN_HEALTHCHECK_URL:-}
      # Each is passed on only if it is set. A key alone turns no model on.
      RUMEN_LLM:
      RUMEN_SYNTH_MODEL:
      RUMEN_LEARN:
      RUMEN_LEARN_MODEL:
      ANTHROPIC_API_KEY:
      ANTHROPIC_BASE_URL:
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
    depends_on:
      role: { condition: service_completed_successfully }

volumes:
  mnestra:
