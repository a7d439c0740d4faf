"""One self-contained HTML page for any result."""

from hilotrack.reports.html.page import render

__all__ = ["render"]
