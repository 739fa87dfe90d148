"""Numbers as a sentence would give them."""

_TIME_UNITS = (
    (172_800, 86_400, "days"),
    (7_200, 3_600, "h"),
    (180, 60, "min"),
    (1, 1, "s"),
    (1e-3, 1e-3, "ms"),
    (1e-6, 1e-6, "µs"),
)


def number(value: float) -> str:
    """Three significant digits, never in scientific notation."""
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{float(f'{value:.3g}'):.12f}".rstrip("0").rstrip(".")


def time_unit(seconds: float) -> tuple[float, str]:
    """The unit that suits a time: its length in seconds, and its name."""
    return next(((size, name) for least, size, name in _TIME_UNITS if seconds >= least), (1e-9, "ns"))


def duration(seconds: float) -> str:
    size, name = time_unit(abs(seconds) or 1)
    return f"{number(seconds / size)} {name}"


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < abs(share) < 0.095 else f"{share:.0%}"


def chance(probability: float) -> str:
    """An estimated probability, which never claims certainty."""
    if probability > 0.99:
        return "over 99%"
    return "under 1%" if probability < 0.01 else f"{probability:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def energy(kwh: float) -> str:
    return f"{number(kwh)} kWh" if kwh >= 1 else f"{number(kwh * 1000)} Wh"
