"""What a fitted model says about a corpus: tables, prevalence over time and by group, and the HTML page."""

from jaxtopics.report.findings import Report
from jaxtopics.report.prevalence import Prevalence, Trend, by_group, over_time

__all__ = ["Prevalence", "Report", "Trend", "by_group", "over_time"]
