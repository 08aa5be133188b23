"""The report, its charts and its answers in plain words, all drawn from the output tables."""

from tarelift.report.page import write_report

__all__ = ["write_report"]
