"""From p-values to verdicts, at a stated rate of false alarms."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

ALARM = 1e-3  # the chance that a faultless hatbox fails one part


def least_of(p_values: Sequence[float]) -> float:
    """One p-value for several tests, by Bonferroni's bound. A NaN stays a NaN, and fails."""
    return float(np.minimum(1.0, len(p_values) * np.min(p_values)))


def binomial_p_values(hits, trials: int, probability) -> np.ndarray:
    law = stats.binom(trials, probability)
    return 2 * np.minimum(law.cdf(hits), law.sf(hits - 1))


def judge(row: str, p_value: float, rows: int, is_planted: bool = False) -> bool:
    """Print one of the `rows` that share `ALARM`. A planted fault has to raise the alarm."""
    if is_planted:
        is_good = p_value <= ALARM / rows
        verdict = "caught" if is_good else "MISSED"
    else:
        is_good = p_value > ALARM / rows
        verdict = "pass" if is_good else "FAIL"
    print(f"{row} | p = {p_value:.3g} | {verdict}", flush=True)
    return is_good
