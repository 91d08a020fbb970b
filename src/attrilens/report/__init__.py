"""Results as one HTML file: `summary` gathers the facts, and `page` lays them out."""

from attrilens.report.page import notebook_html, write_report

__all__ = ["notebook_html", "write_report"]
