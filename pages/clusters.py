"""Clusters: the kinds of work that a study's apps consist of."""

from perfcore.ui.clusters import show_clusters
from perfcore.ui.elements import stop_empty
from perfcore.ui.page import open_page

TERMS = ("burst", "cluster", "counter", "feature", "IPC", "reference", "kernel")

with open_page("clusters", choose=("app", "reference", "model"), terms=TERMS) as view:
    if view.runs.empty:
        stop_empty("No bursts to cluster yet", "Upload a trace, a profile or a table of times with counters.")
    show_clusters(view)
