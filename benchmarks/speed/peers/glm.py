"""glum, which runs in this process."""

import numpy as np

from benchmarks.speed.case import POWERS, Answer
from benchmarks.speed.timing import timed
from benchmarks.speed.workloads import Absent


def glum(case):
    """Its search keeps no path on all the rows, so that is made apart, untimed, with the same tolerance."""
    try:
        from glum import GeneralizedLinearRegressor, GeneralizedLinearRegressorCV, TweedieDistribution
    except ImportError:
        raise Absent("glum") from None
    family = TweedieDistribution(POWERS[case.loss]) if case.loss == "tweedie" else case.loss
    options = {"family": family, "link": "log", "l1_ratio": case.l1_ratio}
    search = GeneralizedLinearRegressorCV(alphas=case.strengths, cv=case.pairs(), **options)
    seconds, _ = timed(lambda: search.fit(case.X, case.y))
    path = GeneralizedLinearRegressor(alpha=list(case.strengths), alpha_search=True, **options).fit(
        case.X, case.y
    )
    return seconds, Answer.of(np.array(path.coef_path_), np.array(path.intercept_path_)), "glum"
