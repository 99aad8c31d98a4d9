"""The report as one HTML file."""

from dialoggraph.viz.report.content import Report
from dialoggraph.viz.web.bundle import bundle

_SCRIPTS = ("place.js", "regions.js", "panels.js", "navigation.js")


def render_report(report: Report) -> str:
    """The whole page, which makes no request."""
    return bundle(__package__, "report", _SCRIPTS, report)
