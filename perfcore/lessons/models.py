"""Lessons on models: why one ratio is not enough, how CCR works, and why random folds flatter."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from perfcore.charts.style import ACCENT, CONTRAST, chart, cluster_colour, faded, row_axis
from perfcore.lessons import Outcome
from perfcore.models.pairs import Pairs
from perfcore.wording import counted, percent

STAGES = ("One regressor", "Cluster", "Classify", "Regress", "Ensemble")
_KINDS = {"Arithmetic": 0.5, "Memory traffic": 1.4}
_TRAINING_MIXES = np.array([0.1, 0.2, 0.35, 0.45, 0.55, 0.6, 0.75, 0.9])


def toy_pairs(app: np.ndarray, seconds: np.ndarray, features: np.ndarray, ratios: np.ndarray) -> Pairs:
    """A study with one target. The arguments have one entry a burst; `app` counts from 0."""
    totals = np.bincount(app, seconds)
    cases = pd.DataFrame({"app": [f"app {number}" for number in range(len(totals))], "seconds": totals})
    bursts = pd.DataFrame({"case": app, "group": np.arange(len(app)), "seconds": seconds})
    return Pairs(
        "reference",
        cases.assign(input="", threads=1, role="app", simulated=True, carried=0.0),
        bursts.assign(region=bursts["group"].astype(str), count=1, call_seconds=seconds),
        pd.DataFrame(features).add_prefix("feature "),
        pd.DataFrame({"target": ratios}),
        pd.DataFrame({"target": np.bincount(app, seconds * ratios)}),
    )


def one_ratio_lesson(memory_share: float) -> Outcome:
    """A 100 s app with this share of memory traffic, predicted from eight apps with other mixes."""
    from perfcore.models.prediction import predict

    mixes = np.r_[_TRAINING_MIXES, memory_share]
    seconds = 100 * np.column_stack([1 - mixes, mixes])
    app, kind = np.indices(seconds.shape).reshape(2, -1)
    random = np.random.default_rng(0)
    ratios = np.array(list(_KINDS.values()))[kind] * random.lognormal(0, 0.01, len(kind))
    pairs = toy_pairs(app, seconds.ravel(), random.normal(kind, 0.05)[:, None], ratios)
    learned = predict(pairs, [len(mixes) - 1])["ratios"]["target"].to_numpy()
    constant = (pairs.measured["target"] / pairs.cases["seconds"])[:-1].median()
    bars = pd.DataFrame(
        {
            "On the reference": seconds[-1],
            "On the target, in truth": seconds[-1] * ratios[-2:],
            "Guess from one ratio": seconds[-1] * constant,
            "Guess from a ratio a cluster": seconds[-1] * learned,
        },
        list(_KINDS),
    )
    _, truth, *guesses = bars.sum()
    errors = [abs(guess / truth - 1) for guess in guesses]
    figure = go.Figure(
        [
            go.Bar(y=np.arange(4), x=times, name=name, orientation="h", marker_color=cluster_colour(number))
            for number, (name, times) in enumerate(bars.iterrows())
        ]
    )
    return Outcome(
        chart(
            figure,
            f"The target takes {truth:.0f} s; one ratio says {guesses[0]:.0f} s whatever the app does",
            "A good guess is as long as the second bar.",
            height=280,
            barmode="stack",
            legend_traceorder="normal",
            hovermode=False,
            xaxis={"title": "Runtime (s)", "range": [0, 145]},
            yaxis=row_axis(bars.columns),
        ),
        {"Error of one ratio": errors[0], "Error of a ratio a cluster": errors[1]},
    )


def cliff(size: np.ndarray) -> np.ndarray:
    """A ratio that jumps where the data outgrows the target's cache, at 6 MB."""
    return np.where(size < 6, 0.5 + 0.02 * size, 1.7 - 0.04 * size)


def ccr_lesson(stage: str, clusters: int) -> Outcome:
    from perfcore.models import ccr
    from perfcore.models.eccr import ECCRegressor

    random = np.random.RandomState(2)
    size, grid = random.uniform(0, 10, 150), np.linspace(0, 10, 400)
    ratio = cliff(size) + random.normal(0, 0.03, len(size))
    points, everywhere = (((values - size.mean()) / size.std())[:, None] for values in (size, grid))
    weights = np.ones(len(size))
    labels = ccr.cluster(ccr.joint_points(points, ratio[:, None]), weights, clusters, random, rounds=20)

    def fitted(targets: np.ndarray, classes: np.ndarray, regressor: str) -> np.ndarray:
        member = ccr.Member(points, targets, weights, classes, "neighbours", regressor, random)
        return member.predict(everywhere)

    line = None
    if stage == "One regressor":
        line, finding = (
            fitted(ratio[:, None], labels * 0, "linear")[:, 0],
            "One straight line misses both sides",
        )
    elif stage == "Cluster":
        finding = f"Clustering on size and ratio together finds {counted(labels.max() + 1, 'group')}"
    elif stage == "Classify":
        finding = "A classifier learns where each group lies from the size alone"
    elif stage == "Regress":
        line, finding = fitted(ratio[:, None], labels, "linear")[:, 0], "One line a class follows the jump"
    else:
        model = ECCRegressor(clusters, regressor="linear").fit(size[:, None], ratio)
        line, finding = (
            model.predict(grid[:, None]),
            f"{model.n_estimators} such models vote, so no one start decides",
        )

    figure = go.Figure()
    if stage in ("Classify", "Regress"):
        classes = fitted(np.eye(labels.max() + 1)[labels], labels, "mean").argmax(axis=1)
        for label in np.unique(classes):
            figure.add_scatter(
                x=grid,
                y=2.0 * (classes == label),
                fill="tozeroy",
                mode="none",
                line_shape="hvh",
                fillcolor=faded(cluster_colour(label), 0.15),
            )
    is_grouped = stage not in ("One regressor", "Ensemble")
    colours = [cluster_colour(label if is_grouped else -1) for label in labels]
    figure.add_scatter(x=size, y=ratio, mode="markers", marker={"color": colours, "size": 7})
    shares = {}
    if line is not None:
        figure.add_scatter(x=grid, y=line, mode="lines", line={"color": CONTRAST, "width": 3})
        shares["Mean error of the line"] = float(np.abs(line / cliff(grid) - 1).mean())
    return Outcome(
        chart(
            figure,
            finding,
            "Each dot is a burst, and its colour its cluster. Shading is the classifier, and the "
            "line the prediction.",
            showlegend=False,
            hovermode=False,
            xaxis={"title": "Data that the burst works on (MB)", "range": [0, 10]},
            yaxis={"title": "Ratio", "range": [0.2, 1.8]},
        ),
        shares,
    )


def validation_lesson(repeats: int) -> Outcome:
    """Eight apps of three regions. Part of a region's ratio is a quirk that its features do not show."""
    from perfcore.models.evaluation import APPS_HELD_OUT, BURSTS, evaluate

    random = np.random.default_rng(3)
    features, quirks = random.uniform(0, 1, (24, 3)), random.normal(0, 0.25, 24)
    region = np.repeat(np.arange(24), repeats)
    ratios = np.exp((features[:, 0] - 0.5 + quirks)[region] + random.normal(0, 0.01, len(region)))
    seen = features[region] + random.normal(0, 0.003, (len(region), 3))
    found = evaluate(toy_pairs(region // 3, np.ones(len(region)), seen, ratios), methods=("neighbours",))
    rows = found["rows"]
    errors = (rows["predicted"] / rows["measured"] - 1).abs().groupby(rows["protocol"]).mean()
    errors = errors[[BURSTS, APPS_HELD_OUT]]
    figure = go.Figure(
        go.Bar(
            y=[0, 1],
            x=errors,
            orientation="h",
            width=0.6,
            marker_color=[CONTRAST, ACCENT],
            text=errors.map(percent),
            textposition="outside",
        )
    )
    return Outcome(
        chart(
            figure,
            f"Random folds promise {percent(errors[BURSTS])} error; a new app gets "
            f"{percent(errors[APPS_HELD_OUT])}",
            "The same model on the same bursts, tested in two ways. Only the lower bar is what a user meets.",
            height=200,
            hovermode=False,
            xaxis={
                "title": "Mean error of a burst's ratio",
                "tickformat": ".0%",
                "range": [0, 1.3 * errors.max()],
            },
            yaxis=row_axis(["Random bursts held out", "Whole apps held out"]),
        ),
        {},
    )
