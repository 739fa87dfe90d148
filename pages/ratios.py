"""Ratios: how much faster or slower the same bursts ran on other platforms."""

from perfcore.ui.elements import stop_empty
from perfcore.ui.page import open_page
from perfcore.ui.ratios import show_ratios

TERMS = ("ratio", "burst", "reference", "target", "cluster", "kernel")

with open_page("ratios", choose=("app", "reference", "model"), terms=TERMS) as view:
    if view.runs.empty:
        stop_empty("No ratios yet", "Upload runs of the same app on two platforms.")
    show_ratios(view)
