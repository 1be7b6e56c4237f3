"""The words of a command that belong to no project and no person."""

import re

from rumen.snags.shell import steps_of

# Programs that anyone may have, and the words that everyone uses with them.
PUBLIC_WORDS = frozenset(
    """asdf awk bash bazel biome black brew buf bun bundle bunx cabal cargo cat cd cmake composer curl dart
    deno docker docker-compose dotnet dune egrep eslint fd find flutter gh git go gofmt gradle gradlew
    ./gradlew grep gsed gtimeout hatch head helm jest jq just kubectl ls make maturin mise mix mvn mvnw ./mvnw
    mypy ninja node npm npx nx pdm php pip pip3 pipenv pixi playwright pnpm pod poetry prettier prisma pytest
    python python3 rake rebar3 rg rspec rubocop ruby ruff rye sbt sed sqlc stack swift tail templ terraform
    timeout tofu tsc turbo uv uvx vitest xargs xcodegen xcrun yarn zig
    add api assemble auth branch build check checkout ci codegen commit compile compose config dep dependency
    deps.compile deps.get develop diff download dump-autoload exec fetch fmt format generate get i init
    install lfs lint log login mod package pr pub pull push rebase resolve restore run set show spotlessApply
    status submodule switch sync task test tidy tool typecheck up update vendor view HEAD origin
    requirements.txt true false . ./... ''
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
