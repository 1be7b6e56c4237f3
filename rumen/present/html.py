"""The brief as one HTML file that runs no script and requests nothing.

The two pictures' labels stay HTML, so that they keep their size on a phone.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from rumen.model.evidence import Evidence
from rumen.model.sessions import known_project
from rumen.present.cards import place_of, project_name, quoted
from rumen.present.items import Brief, Flow
from rumen.present.page import COMMAND, page_of
from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN
from rumen.text.phrases import count
from rumen.wording import day

MAX_LANES, MAX_FLOWS = 6, 12
_THINNEST, _THICKEST = 2, 12


@dataclass(frozen=True, slots=True)
class Lane:
    name: str
    marks: list[tuple[float, Evidence]]  # per cent of the way from the first sighting to the last


@dataclass(frozen=True, slots=True)
class Curve:
    flow: Flow
    start: float  # in rows, from the top
    end: float
    width: float


@dataclass(frozen=True, slots=True)
class FlowChart:
    givers: list[tuple[str, int]]
    takers: list[tuple[str, int]]
    curves: list[Curve]

    @property
    def rows(self) -> int:
        return max(len(self.givers), len(self.takers))


def timeline(sightings: Sequence[Evidence]) -> list[Lane]:
    """A lane for each project, in order of first sighting. The least affected share the last lane."""
    ordered = sorted(sightings, key=lambda sighting: sighting.date)
    span = (ordered[-1].date - ordered[0].date).total_seconds()
    counts = Counter(known_project(sighting.project) for sighting in ordered)
    named = dict(counts.most_common(MAX_LANES if len(counts) <= MAX_LANES else MAX_LANES - 1))
    lanes = {project: Lane(project_name(project), []) for project in counts if project in named}
    rest = Lane(count(len(counts) - len(named), "other"), [])
    for sighting in ordered:
        position = 100 * (sighting.date - ordered[0].date).total_seconds() / span if span else 50
        lanes.get(known_project(sighting.project), rest).marks.append((round(position, 1), sighting))
    return [lane for lane in (*lanes.values(), rest) if lane.marks]


def flow_chart(flows: Sequence[Flow]) -> FlowChart:
    """The strongest flows, from a column of the projects that give to one of those that take."""
    strongest = sorted(flows, key=lambda flow: -flow.count)[:MAX_FLOWS]
    given: Counter[str] = Counter()
    for flow in strongest:
        given[flow.from_project] += flow.count
    givers = [name for name, _ in given.most_common()]
    # Takers follow their givers' order, which keeps most curves from crossing.
    taken: Counter[str] = Counter()
    for flow in sorted(strongest, key=lambda flow: givers.index(flow.from_project)):
        taken[flow.to_project] += flow.count
    takers = list(taken)
    most = max((flow.count for flow in strongest), default=0)
    curves = [
        Curve(
            flow,
            givers.index(flow.from_project) + 0.5,
            takers.index(flow.to_project) + 0.5,
            round(max(_THINNEST, _THICKEST * flow.count / max(most, 4)), 1),
        )
        for flow in strongest
    ]
    return FlowChart(given.most_common(), list(taken.items()), curves)


_TEMPLATES = Environment(
    loader=PackageLoader("rumen.present"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.globals.update(
    timeline=timeline, flow_chart=flow_chart, split_commands=COMMAND.split, quoted=quoted
)
_TEMPLATES.filters.update(project=project_name, counted=count, day=day, place=place_of)


def render(brief: Brief, *, program: str = "rumen") -> str:
    template = _TEMPLATES.get_template("brief.html")
    return template.render(brief=brief, page=page_of(brief, program), opening=BRIEF_OPEN, closing=BRIEF_CLOSE)
