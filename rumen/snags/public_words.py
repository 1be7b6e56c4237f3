"""The words of a command that belong to no project and no person."""

import re

from rumen.snags.shell import steps_of

# Programs that anyone may have, and the words that everyone uses with them.
PUBLIC_WORDS = frozenset(
    """awk bash biome black brew buf bun bundle bunx cargo cat cd composer curl dart deno docker
    docker-compose dotnet egrep eslint fd find flutter gh git go gofmt gradle gradlew grep gsed gtimeout
    hatch head jest jq just kubectl ls make mise mix mvn mvnw mypy node npm npx pdm php pip pip3 pipenv
    playwright pnpm pod poetry prettier prisma pytest python python3 rake rg rspec rubocop ruby ruff sed
    sqlc swift tail terraform timeout tsc turbo uv uvx vitest xargs xcrun yarn
    add api auth branch build check checkout ci commit compile compose config diff download dump-autoload
    exec fetch fmt format generate get i init install lint log login mod pr pub pull push rebase restore
    run set show status submodule switch sync test tidy typecheck up update view HEAD origin
    true false . ./... ''
    """.split()  # noqa: SIM905 - a word list reads better so
)


def in_public_words(command: str) -> str:
    """The command with `…` for each word that may be its project's own."""
    told: list[str] = []
    for step in steps_of(command):
        takes_public_options = step.program in PUBLIC_WORDS
        for word in step.words:
            is_option = re.fullmatch(r"-[A-Za-z]{1,3}|--[a-z-]+", word)
            if word in PUBLIC_WORDS or (is_option and takes_public_options):
                told.append(word)
            else:
                told.append("…")
                # It may be the project's own script, and what follows may be that script's options.
                takes_public_options &= step.is_read_only or step.program in ("git", "gh")
        told.append("|" if step.operator == "|" else "&&")
    return re.sub(r"…(?: …)+", "…", " ".join(told[:-1]))
