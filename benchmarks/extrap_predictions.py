"""Run by Extra-P's own Python: series come as JSON on standard input, and predictions go to its output."""

import json
import sys
import warnings

from extrap.entities.coordinate import Coordinate
from extrap.entities.measurement import Measurement
from extrap.modelers.single_parameter.basic import SingleParameterModeler
from extrap.modelers.single_parameter.refining import RefiningModeler

# Extra-P offers two ways with strong scaling: negative exponents, or modelling count x time.
OPTIONS = {
    "negative exponents": (SingleParameterModeler, {"allow_negative_exponents": True}, 0),
    "count x time": (SingleParameterModeler, {}, 1),
    "count x time, refining": (RefiningModeler, {}, 1),
    "count x time, negative exponents": (SingleParameterModeler, {"allow_negative_exponents": True}, 1),
}


def predictions(series, kind, settings, power):
    modeler = kind()
    for name, value in settings.items():
        setattr(modeler, name, value)
    for counts, seconds, wanted in series:
        points = zip(counts, seconds, strict=True)
        measured = [
            Measurement(Coordinate(count), None, None, [time * count**power]) for count, time in points
        ]
        yield float(modeler.create_model(measured).hypothesis.function.evaluate(wanted)) / wanted**power


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    series = json.load(sys.stdin)
    json.dump({name: list(predictions(series, *option)) for name, option in OPTIONS.items()}, sys.stdout)
