"""What a fitted model says about a corpus: tables, prevalence over time and by group, and the HTML page."""

from jaxtopics.analysis.prevalence import Prevalence, Trend, by_group, over_time
from jaxtopics.report.page import Report

__all__ = ["Prevalence", "Report", "Trend", "by_group", "over_time"]
