"""Applies and inverts the artifact of `rea6 fit` at inference, with NumPy alone.

fitted = json.load(open("transform.json"))["variables"]["GHI"]
features = apply(fitted, ghi)
"""

from statistics import NormalDist
from typing import Any

import numpy as np

BOUND = 1e-7


def apply(fitted: dict[str, Any], values: np.ndarray) -> np.ndarray:
    x = np.asarray(values, dtype=np.float64)
    if fitted["method"] == "standard":
        return np.asarray((x - fitted["mean"]) / fitted["std"])
    q = np.array(fitted["quantiles"])
    p = np.linspace(0, 1, len(q))
    # From both ends, so that equal quantiles share the middle of their probabilities.
    y = (np.interp(x, q, p) - np.interp(-x, -q[::-1], -p[::-1])) / 2
    margin = BOUND if fitted["method"] == "normal" else 0
    y = np.where(x - margin <= q[0], 0, np.where(x + margin >= q[-1], 1, y))
    if fitted["method"] == "normal":
        y[~np.isnan(y)] = [NormalDist().inv_cdf(v) for v in y[~np.isnan(y)].clip(BOUND, 1 - BOUND)]
    return y


def invert(fitted: dict[str, Any], values: np.ndarray) -> np.ndarray:
    y = np.asarray(values, dtype=np.float64)
    if fitted["method"] == "standard":
        return np.asarray(y * fitted["std"] + fitted["mean"])
    if fitted["method"] == "normal":
        y = np.vectorize(NormalDist().cdf)(y)
        y = np.where(np.minimum(y, 1 - y) < 2 * BOUND, y.round(), y)
    q = fitted["quantiles"]
    return np.asarray(np.interp(y, np.linspace(0, 1, len(q)), q))
