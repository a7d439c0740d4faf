"""One self-contained HTML page for any result."""

from hilotrack.report.page import render

__all__ = ["render"]
