"""Reports: sections of a few kinds of block, written as one HTML file that opens offline."""

from orchestrator.plots.report.page import Code, Facts, Finding, Section, Table, write_report
from orchestrator.plots.report.search import search_sections

__all__ = ["Code", "Facts", "Finding", "Section", "Table", "search_sections", "write_report"]
