"""Brief values for the renderers' tests."""

import io
import uuid
from datetime import UTC, datetime, timedelta

from rich.console import Console

from rumen.ledger.stored_rows import Answer, Row
from rumen.model.evidence import Evidence, Subject
from rumen.model.rules import Rule
from rumen.present import terminal
from rumen.present.items import Brief, Flow, Item, Section
from rumen.prose.insights import restate

NOW = datetime(2026, 3, 10, 7, 30, tzinfo=UTC)
PROBLEM = "Jobs vanish from the mail queue."
FIX = "Fixed by setting maxmemory_policy to noeviction."
MARKUP = (
    "<script>alert(1)</script> <img src=x> [bold red]a[/] [b](https://example.org) **c** _d_ `e` &amp; "
    "<!channel> <@U1> :fire: {{ 7 * 7 }} | ~~f~~"
)
ESCAPES = "\x1b[2J\x1b]0;title\x07\u202e"


def evidence(quote=FIX, project="shop", days=60, is_fix=True, **values):
    date = NOW - timedelta(days=days)
    return Evidence(uuid.uuid4(), quote, project, date, "bug_fix", "", 0.84, is_fix=is_fix, **values)


def subject(quote=PROBLEM, project="billing"):
    return Subject(uuid.uuid4(), quote, project, NOW - timedelta(days=1), "")


def insight(*cited, kind="prior_art", about=None, text=None, **values):
    cited = cited or (evidence(),)
    about = (about or subject()) if kind == "prior_art" else None
    text = text or restate(kind, about, cited)
    values |= {"subject": about, "evidence": cited, "similarity": 0.84, "projects": ("shop",)}
    return Row(uuid.uuid4(), True, kind, "open", text, NOW, NOW, **values)


def question(text="Rumen asks: your session left the exports broken. Does it still matter?", **values):
    return Row(uuid.uuid4(), False, values.pop("kind", "left_open"), "open", text, NOW, NOW, **values)


def proposal(line="Run `make gen` first.", quote="error: no stubs", project="shop", **values):
    cited = (Evidence(uuid.uuid4(), quote, project, NOW, "session", "", 1, typed=values.pop("typed", False)),)
    seen = {"sessions": 3, "first_seen": NOW - timedelta(days=9), "last_seen": NOW, "evidence": cited}
    return Rule(uuid.uuid4(), line, "proposed", "snag", "rumen", (project,), **seen, **values)


def brief(*insights, questions=(), proposals=(), warnings=(), more=0, more_proposals=0, **values):
    items = [Item(Section.WARNING, warning=text) for text in warnings]
    items += [Item(Section.PROPOSAL, rule=rule) for rule in proposals]
    for row in insights:
        items.append(Item(Section.FIX if any(item.is_fix for item in row.evidence) else Section.RECORD, row))
    items += [Item(Section.QUESTION, question=row) for row in questions]
    left_out = [Item(Section.FIX, insight())] * more + [
        Item(Section.PROPOSAL, rule=proposal())
    ] * more_proposals
    return Brief(NOW, tuple(items), tuple(left_out), **values)


def everywhere(text):
    """A brief with this text in each place that a store or a user can fill."""
    cited = [evidence(text, text, days, source=text) for days in (90, 60, 30)]
    answer = Answer(uuid.uuid4(), text, text, NOW)
    return brief(
        insight(*cited, about=subject(text, text), answers=(answer,)),
        insight(*cited, kind="recurring", text=text),
        insight(evidence(text, text, is_fix=False)),
        questions=[question(text, kind=None, context=text)],
        proposals=(proposal(text, text, text, cautions=(text,)),),
        warnings=(text,),
        flows=(Flow(text, "shop", 1),),
        project=text,
    )


def crowded():
    """Long names, 50 sightings, 20 projects and Japanese."""
    names = [
        "請求システム",
        "a-very-long-project-name-from-a-monorepo-" * 4,
        *(f"service-{n}" for n in range(18)),
    ]
    japanese = (
        "夜間に書いたメモが前日の日付で表示される問題を、タイムゾーンを変換してから日付を取ることで修正した。"
        * 3
    )
    sightings = [evidence(japanese, names[n % 20], 700 - n * 14, is_fix=n == 31) for n in range(50)]
    answer = Answer(uuid.uuid4(), "Does it apply here?", "Yes, but only behind the pooler.", NOW)
    path = "/very/long/path/without/any/space" * 9
    return brief(
        insight(*sightings, kind="recurring"),
        insight(evidence(path, names[1], source="claude-code"), *sightings[:4], answers=(answer,)),
        insight(evidence(MARKUP, None, is_fix=False), about=subject(japanese, names[0])),
        questions=[question()],
        warnings=("The last run failed: the server did not answer. `rumen jobs show 0a1b2c3d` explains it.",),
        more=12,
        flows=tuple(Flow(names[n % 7], names[7 + n % 13], 400 // (n + 1) ** 2 + 1) for n in range(40)),
        last_run_at=NOW,
    )


def on_terminal(value, width=1000, **options):
    page = io.StringIO()
    Console(file=page, width=width, color_system=None).print(terminal.render(value, **options))
    return page.getvalue()
