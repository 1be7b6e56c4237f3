from html.parser import HTMLParser

from rumen.present import html
from rumen.present.html import MAX_FLOWS, MAX_LANES, flow_chart, timeline
from rumen.present.items import Flow
from tests.present.briefs import MARKUP, crowded, everywhere, evidence


def elements(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page)
    return found


def test_stored_text_adds_no_element_or_attribute():
    def shape(text):
        return [(tag, list(attributes)) for tag, attributes in elements(html.render(everywhere(text)))]

    assert shape(f'" onclick="x"></title>{MARKUP}') == shape("harmless")


def test_the_page_runs_and_requests_nothing():
    page = html.render(crowded())
    assert not any(tag == "script" or {"src", "href"} & set(attributes) for tag, attributes in elements(page))
    assert "url(" not in page
    assert "default-src 'none'" in page


def test_a_timeline_places_sightings_by_date():
    lanes = timeline([evidence(project=name, days=days) for name, days in [("b", 75), ("a", 0), ("a", 100)]])
    assert [(lane.name, [at for at, _ in lane.marks]) for lane in lanes] == [("a", [0, 100]), ("b", [25])]
    assert [at for at, _ in timeline([evidence(), evidence()])[0].marks] == [50, 50]


def test_a_crowded_timeline_keeps_every_sighting_in_few_lanes():
    lanes = timeline(crowded().insights[0].evidence)
    assert (len(lanes), lanes[-1].name) == (MAX_LANES, "15 others")
    assert sum(len(lane.marks) for lane in lanes) == 50


def test_each_curve_joins_its_own_two_projects():
    chart = flow_chart([Flow("a", "b", 1), Flow("b", "a", 8), Flow("a", "c", 2)])
    assert chart.givers == [("b", 8), ("a", 3)]
    joined = [(chart.givers[int(one.start)][0], chart.takers[int(one.end)][0]) for one in chart.curves]
    assert joined == [("b", "a"), ("a", "c"), ("a", "b")]
    assert chart.curves[0].width > chart.curves[1].width > chart.curves[2].width


def test_flows_that_are_not_drawn_are_listed():
    page = html.render(crowded())
    assert [tag for tag, _ in elements(page)].count("path") == MAX_FLOWS
    assert f"The strongest {MAX_FLOWS} of 40 links" in page
