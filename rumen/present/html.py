"""The brief as one HTML file that runs no script and requests nothing."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from rumen.model import Brief
from rumen.present.cards import project_name
from rumen.present.charts import flow_chart, timeline
from rumen.present.outline import COMMAND, Outline
from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN
from rumen.text.phrases import count

_TEMPLATES = Environment(
    loader=PackageLoader("rumen.present"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.globals.update(timeline=timeline, flow_chart=flow_chart, split_commands=COMMAND.split)
_TEMPLATES.filters.update(project=project_name, counted=count)


def render(brief: Brief, *, program: str = "rumen") -> str:
    page = _TEMPLATES.get_template("brief.html")
    return page.render(brief=brief, outline=Outline(brief, program), opening=BRIEF_OPEN, closing=BRIEF_CLOSE)
