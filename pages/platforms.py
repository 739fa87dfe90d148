"""Platforms: what each machine can do, and what it costs."""

import streamlit as st

from perfcore.ui import platforms
from perfcore.ui.data_report import show_report
from perfcore.ui.elements import plain_errors
from perfcore.ui.page import open_page

TERMS = ("platform", "signature", "working set", "roofline", "kernel", "ratio", "feature")
SECTIONS = {
    "Signatures": platforms.show_signatures,
    "Kernel ratios": platforms.show_kernel_ratios,
    "Your app among the kernels": platforms.show_app_among_kernels,
    "Price, cores and power": platforms.show_figures,
    "Add measurements": platforms.show_adding,
}

with open_page("platforms", choose=("app", "reference"), terms=TERMS) as view:
    show_report(view)
    tabs = st.tabs(list(SECTIONS), key="section", on_change="rerun", bind="query-params")
    for tab, show in zip(tabs, SECTIONS.values(), strict=True):
        if tab.open:
            with tab, plain_errors():
                show(view)
