"""What `rumen setup` records of the user's shell for unattended runs, and how it tells them."""

from dataclasses import dataclass
from pathlib import Path

from rumen.atomic import replacing
from rumen.cli.invocation import Invocation
from rumen.cli.learn_commands import WHAT_A_DIGEST_HOLDS
from rumen.llm.asking import Model
from rumen.llm.routes import names_and_hosts, route_variables
from rumen.model.sessions import MNESTRA
from rumen.wiring.environment import has_recorded_a_model, record_file, recorded


@dataclass(frozen=True)
class EnvironmentRecord:
    text: str
    steps: list[str]  # for the user to agree to

    @classmethod
    def of(cls, this: Invocation, learn: str | None) -> "EnvironmentRecord":
        """Keys and gateways are recorded once, and again with `--learn`: a later shell may be a client's."""
        in_file, steps = this.variables().file, []
        asks_anew = bool(learn) or not has_recorded_a_model()
        embedder = "openai" if in_file.get("RUMEN_EMBEDDINGS") == "openai" else None
        digest = f"send a digest of each project whenever enough is new:\n    {WHAT_A_DIGEST_HOLDS}"
        uses = [
            (learn or in_file.get("RUMEN_LEARN"), digest),
            (in_file.get("RUMEN_LLM"), "send scrubbed excerpts of sessions and memories, to judge insights."),
            (embedder, "send scrubbed summaries of sessions, to embed them."),
        ]
        route: dict[str, str] | None = None
        for choice, step in uses:
            if asks_anew and choice and choice != "off":
                model = Model.for_learning(choice, this.settings())
                route = (route or {}) | route_variables(model.choice)
                steps.append(f"{step}\n    {model.name} gets that. {model.who_pays}")
        if route:
            steps.append(f"keep the values of {names_and_hosts(route)} for those calls, in {record_file()}")
        reads_mnestra = MNESTRA in this.flags["sources"]
        url = this.variables().database() if this.embedded and reads_mnestra else None
        more = {"DATABASE_URL": url} if url else {}
        text = recorded(route, uses_own_database=reads_mnestra or not this.embedded, more=more)
        return cls(text, steps)

    def write(self) -> None:
        (file := Path(record_file())).parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as draft:
            draft.write_text(self.text)
