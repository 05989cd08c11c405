"""One coverage-guided campaign: `python -m validation.fuzz TARGET SECONDS`."""

import gc
import os
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random
from types import FunctionType

import atheris

import hatbox as hb

from .targets import TARGETS

GUIDING_MODULES = (
    "hatbox.frontend.constants",
    "hatbox.frontend.formula",
    "hatbox.frontend.lexer",
    "hatbox.cli.table",
)
CPU_LIMITS = {"read": 2.0, "sampled": 30.0}  # seconds for one input
SAMPLING_SHARE = 0.5  # of the time, since one sampler costs as much as hundreds of reads
LONGEST_INPUT = 4096


class TooSlow(BaseException):
    """Not an Exception, so that the code under test cannot swallow it."""


def _interrupt(*_: object) -> None:
    raise TooSlow


class Campaign:
    """Goes on after a finding, and prints one input for each place that fails."""

    def __init__(self, name: str, seconds: float):
        self.name, self.target, self.seconds = name, TARGETS[name], seconds
        self.start = time.monotonic()
        self.counts, self.spent, self.slowest = Counter(), Counter(), Counter()
        self.findings, self.built = set(), set()

    def mutate(self, data: bytes, most: int, seed: int) -> bytes:
        """Mix libFuzzer's mutations with grammatical texts, splices and long repeats."""
        random = Random(seed)
        choice, cut = random.random(), random.randint(1, len(data) or 1)
        if choice < 0.7:
            return atheris.Mutate(data, most)
        example = self.target.example(random).encode()
        if choice < 0.85:
            return (random.randbytes(1) + example)[:most]
        if choice > 0.998:
            example = data[cut : cut + random.randint(1, 8)] * random.randint(2, LONGEST_INPUT)
        return (data[:cut] + example + data[cut:])[:most]

    def try_input(self, data: bytes) -> None:
        elapsed = time.monotonic() - self.start
        if elapsed > self.seconds:
            self.finish()
        self.counts["inputs"] += 1
        build = None
        with self.stage("read", data):
            build = self.target.read(data[0] if data else 0, data[1:])
        has_time = self.spent["sampled"] < SAMPLING_SHARE * time.process_time()
        if build and has_time and hash(data) not in self.built:
            self.built.add(hash(data))
            with self.stage("sampled", data):
                build().sample(100, rng=0)

    @contextmanager
    def stage(self, stage: str, data: bytes) -> Iterator[None]:
        start = time.thread_time()
        signal.setitimer(signal.ITIMER_PROF, CPU_LIMITS[stage])
        try:
            yield
            self.counts[stage] += 1
        except hb.HatboxError:
            self.counts[f"refused, not {stage}"] += 1
        except (Exception, TooSlow) as error:
            self.record(error, data)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        took = time.thread_time() - start
        self.spent[stage] += took
        self.slowest[stage] = max(self.slowest[stage], took)

    def record(self, error: BaseException, data: bytes) -> None:
        self.counts["failed"] += 1
        frames = traceback.extract_tb(error.__traceback__)
        last = [frame for frame in frames if frame.filename != __file__][-1]
        place = f"{type(error).__name__} at {last.filename}:{last.lineno}"
        if place not in self.findings:
            self.findings.add(place)
            print(f"{self.name}: {place}: {error}\n    input: {data!r}", flush=True)

    def finish(self) -> None:
        print(f"{self.name}: {self.seconds:.0f} s, of which {time.process_time():.0f} s on a core")
        for outcome, count in sorted(self.counts.items()):
            slowest = f" (slowest {self.slowest[outcome]:.2f} s)" if outcome in CPU_LIMITS else ""
            print(f"    {outcome}: {count:,}{slowest}", flush=True)
        os._exit(bool(self.findings))  # libFuzzer would report any other exit as a crash


def trace_coverage() -> None:
    """Function by function: atheris's import hook would take in the kernels, and break Numba."""
    for each in gc.get_objects():
        if type(each) is FunctionType and str(each.__module__).startswith(GUIDING_MODULES):
            atheris.instrument_func(each)


def main(name: str, seconds: str) -> None:
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", hb.HatboxWarning)
    signal.signal(signal.SIGPROF, _interrupt)
    trace_coverage()
    campaign = Campaign(name, float(seconds))
    flags = ["-seed=1", f"-max_len={LONGEST_INPUT}", "-len_control=0", "-verbosity=0"]
    flags.append("-report_slow_units=3600")  # the campaign times inputs itself, and leaves no files
    atheris.Setup([name, *flags], campaign.try_input, custom_mutator=campaign.mutate)
    atheris.Fuzz()


main(*sys.argv[1:])
