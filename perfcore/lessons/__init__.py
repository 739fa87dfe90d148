"""The Learn page's experiments: small made-up inputs, put through the product's own code."""

from dataclasses import dataclass

from perfcore.charts.style import Chart


@dataclass(frozen=True)
class Outcome:
    chart: Chart
    shares: dict[str, float]
    """Figures to show beside the chart, as percentages, by label."""
