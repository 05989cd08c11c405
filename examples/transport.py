"""Photons that scatter through a slab of water, in Numba, on two threads.

Each Compton scattering draws its angle from the Klein-Nishina law at the photon's energy.
"""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

import hatbox as hb

SOURCE, CUTOFF = 1.295, 0.05  # in electron masses: caesium-137, and where a photon is absorbed
THICKNESS, THOMSON = 10.0, 0.2224  # cm, and scatterings in each cm at low energy
PHOTONS = 200_000


def klein_nishina(cosine, energy):
    kept = 1 / (1 + energy * (1 - cosine))
    return 3 / 8 * kept**2 * (kept + 1 / kept - 1 + cosine**2)


scattering = hb.Sampler(klein_nishina, domain=(-1, 1), params={"energy": (CUTOFF, SOURCE)})
draw_cosine = scattering.compiled()
energies = np.linspace(CUTOFF, SOURCE, 40)
rates = THOMSON * scattering.given(energy=energies).integral


@numba.njit(nogil=True)
def transmitted(rng, photons):
    """The energies of the photons that leave through the far side."""
    found = []
    for _ in range(photons):
        depth, forward, energy = 0.0, 1.0, SOURCE
        while energy >= CUTOFF:
            depth += forward * rng.standard_exponential() / np.interp(energy, energies, rates)
            if not 0 <= depth <= THICKNESS:
                break
            cosine, turn = draw_cosine(rng, energy), np.cos(2 * np.pi * rng.random())
            forward = forward * cosine + turn * np.sqrt(abs((1 - forward**2) * (1 - cosine**2)))
            energy /= 1 + energy * (1 - cosine)
        if depth > THICKNESS:
            found.append(energy)
    return np.array(found)


with ThreadPoolExecutor(2) as pool:
    streams = np.random.default_rng(0).spawn(2)
    spectrum = np.concatenate([*pool.map(transmitted, streams, [PHOTONS // 2] * 2)])

print(f"{len(spectrum) / PHOTONS:.1%} get through, {np.sum(spectrum == SOURCE):,} unscattered")
