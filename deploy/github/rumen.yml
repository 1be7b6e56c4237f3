# Copy to .github/workflows/ in a private copy of this repository. See docs/running.md.
name: Rumen

on:
  schedule:
    - cron: "17 3 * * *" # UTC. Off the hour, when GitHub delays scheduled runs the most
  workflow_dispatch:

permissions:
  contents: read

concurrency: rumen

jobs:
  run:
    runs-on: ubuntu-latest
    timeout-minutes: 90 # a run stops claiming work after an hour
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: constraints.txt
      - run: pip install -c constraints.txt ".[anthropic,openai]"
      # Only the report goes to stdout, and it may quote memories. The logs on stderr never do.
      - run: rumen run --once >/dev/null
        env:
          # On Supabase, the pooler's URL: the direct host has no IPv4, and these runners have no IPv6.
          RUMEN_DATABASE_URL: ${{ secrets.RUMEN_DATABASE_URL }}
          RUMEN_WEBHOOK_URL: ${{ secrets.RUMEN_WEBHOOK_URL }}
          RUMEN_HEALTHCHECK_URL: ${{ secrets.RUMEN_HEALTHCHECK_URL }}
          # Optional. Each of the two is anthropic or openai. A key alone turns no model on.
          RUMEN_LLM: ${{ vars.RUMEN_LLM }}
          RUMEN_LEARN: ${{ vars.RUMEN_LEARN }}
          RUMEN_SYNTH_MODEL: ${{ vars.RUMEN_SYNTH_MODEL }}
          RUMEN_LEARN_MODEL: ${{ vars.RUMEN_LEARN_MODEL }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
