"""The working precision, and the way to decline an argument."""

import mpmath

mp = mpmath.mp.clone()
mp.prec = 160
NAN, INF = mp.nan, mp.inf
LARGEST_LOG = mp.mpf("1e1000")


class NoAnswer(Exception):
    pass


def no_answer():
    raise NoAnswer


def exp(x):
    return mp.exp(x) if abs(x) < LARGEST_LOG else no_answer()


def polarity(x):
    return -1 if x < 0 else 1
