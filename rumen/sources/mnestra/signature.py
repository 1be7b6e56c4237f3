"""Which `memory_hybrid_search` to call, and with what."""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg import sql

from rumen.errors import BlockedError

SEARCH = "memory_hybrid_search"

# What each known argument gets. Every one is named in the call, which tells overloads apart.
_ARGUMENTS: dict[str, sql.Composable] = {
    "query_text": sql.Placeholder("text"),
    "query_embedding": sql.Placeholder("vector"),
    "limit_count": sql.Placeholder("limit"),
    "project_filter": sql.NULL,
    "match_count": sql.Placeholder("limit"),
    "full_text_weight": sql.Literal(1),
    # Older stores rank by a NULL embedding, in arbitrary order, unless this is 0.
    "semantic_weight": sql.Placeholder("semantic_weight"),
    "rrf_k": sql.Literal(60),
    "filter_project": sql.NULL,
    "filter_source_type": sql.NULL,
    "p_branch_limit": sql.Literal(60),
    "p_decay_profile": sql.Literal("solved-problem"),  # old fixes fade the least
    "recency_weight": sql.Literal(0),
    "decay_days": sql.Literal(365),
}
_EXPECTED = (
    f"{SEARCH}(query_text, query_embedding, limit_count, project_filter) returning id and similarity, or "
    f"Mnestra's {SEARCH}(query_text, query_embedding, match_count, ...) returning id and score"
)


@dataclass(frozen=True)
class Signature:
    schema: str
    arguments: dict[str, str]  # name to type, in order
    defaults: int
    results: frozenset[str]
    executable: bool
    declared: str

    @property
    def named(self) -> list[str]:
        return [name for name in self.arguments if name in _ARGUMENTS]

    @property
    def gives_similarity(self) -> bool:
        return "similarity" in self.results

    def accepts(self, names: Sequence[str]) -> bool:
        required = list(self.arguments)[: len(self.arguments) - self.defaults]
        return set(required) <= set(names) <= set(self.arguments)

    def known(self) -> bool:
        return (
            {"query_text", "query_embedding"} <= set(self.arguments)
            and bool({"limit_count", "match_count"} & set(self.arguments))
            and self.accepts(self.named)
            and "id" in self.results
            and bool({"similarity", "score"} & self.results)
        )

    def call(self) -> sql.Composed:
        arguments = sql.SQL(", ").join(
            sql.SQL("{} => {}::{}").format(
                sql.Identifier(name), _ARGUMENTS[name], verbatim(self.arguments[name])
            )
            for name in self.named
        )
        number = sql.Identifier("similarity" if self.gives_similarity else "score")
        return sql.SQL("SELECT id, {number}::float8 FROM {function}({arguments}) ORDER BY 2 DESC, 1").format(
            number=number,
            function=verbatim(sql.Identifier(self.schema, SEARCH).as_string()),
            arguments=arguments,
        )


def verbatim(quoted_name: str) -> sql.SQL:
    """A name as the catalogue spells it, in which a % must not pass for a parameter."""
    return sql.SQL(quoted_name.replace("%", "%%"))


def choose(overloads: Sequence[Signature]) -> Signature:
    """The longest known overload. A shorter one beside it cannot be called in any spelling."""
    known = [overload for overload in overloads if overload.known()]
    best = max(known, key=lambda one: (len(one.named), "p_branch_limit" in one.arguments), default=None)
    if best and sum(overload.accepts(best.named) for overload in overloads) == 1:
        return best
    found = " and ".join(overload.declared for overload in overloads) or "no function of that name"
    raise BlockedError(
        f"Rumen cannot call this store's search. Expected {_EXPECTED}. Found {found}.",
        "Drop the overload that Mnestra no longer uses."
        if best
        else "Apply Mnestra's migrations, or upgrade Rumen.",
    )
