"""A Dalitz plot: events of a three-body decay, with two resonances that interfere.

The masses, in GeV, are those of a D meson that decays to a kaon and two pions. The amplitude is a
toy: two Breit-Wigner terms and a constant, with no spin factors.
"""

import numpy as np

import hatbox as hb

PARENT, KAON, PION = 1.865, 0.498, 0.140
SUM_OF_SQUARES = PARENT**2 + KAON**2 + 2 * PION**2


def is_allowed(kaon_pion, pion_pion):
    """Whether the two squared masses leave all three momenta real (Kibble's condition)."""
    other = SUM_OF_SQUARES - kaon_pion - pion_pion
    kibble = (
        kaon_pion * pion_pion * other
        - pion_pion * (PARENT**2 - PION**2) * (KAON**2 - PION**2)
        - PION**2 * (PARENT**2 - KAON**2) ** 2
    )
    return kibble > 0


def resonance(mass_squared, mass, width):
    return 1 / (mass**2 - mass_squared - 1j * mass * width)


def intensity(kaon_pion, pion_pion):
    kaon_star, rho = resonance(kaon_pion, 0.892, 0.051), resonance(pion_pion, 0.775, 0.149)
    return is_allowed(kaon_pion, pion_pion) * abs(kaon_star + 1.5 * np.exp(2j) * rho + 1) ** 2


sampler = hb.Sampler(
    intensity,
    domain={
        "kaon_pion": ((KAON + PION) ** 2, (PARENT - PION) ** 2),
        "pion_pion": ((2 * PION) ** 2, (PARENT - KAON) ** 2),
    },
)
events = sampler.sample(1_000_000, rng=0)

print(sampler.report)
sampler.plot(path="dalitz.png", rng=0)
