"""The table in which a user enters each platform's price, power and cores."""

import streamlit as st

from perfcore.ui.elements import plain_errors
from perfcore.ui.view import View

_FIGURES = {
    "price_per_hour": "Price of a node for an hour",
    "watts": "Power of a node (W)",
    "cores": "Cores a node",
}


def edit_figures(view: View) -> None:
    st.caption(
        "These are made up, like the demo's machines. Double-click a cell to change it."
        if view.simulated
        else "Double-click a cell to enter a figure, in any one currency. None is ever assumed."
    )
    figures = view.study.platforms()[list(_FIGURES)]
    edited = st.data_editor(
        figures,
        key=f"figures/{view.study.revision}",
        column_config={"_index": st.column_config.TextColumn("Platform", disabled=True)}
        | {name: st.column_config.NumberColumn(label, min_value=0) for name, label in _FIGURES.items()},
        alt="Price, power and cores of each platform",
    )
    if not edited.equals(figures):
        with plain_errors():
            for name in figures.index:
                if not edited.loc[name].equals(figures.loc[name]):
                    view.study.set_platform(name, **edited.loc[name])
            st.rerun()
