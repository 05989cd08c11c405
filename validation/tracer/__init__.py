"""Fuzz the tracer: the graph of a generated program is that program, or the tracer declines."""

import re
import textwrap
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from .judge import OUTCOMES, TRACED, Verdict, judge
from .programs import Candidate, program
from .shrink import shrunk

_REASONS_SHOWN = 15
_PROGRAMS_PER_TASK = 50


def described(candidate: Candidate, verdict: Verdict) -> str:
    """A wrong program, made as short as it will go."""
    candidate, verdict = shrunk(candidate, verdict)
    heading = f"Seed {candidate.seed}, on {candidate.signature.domain}: {verdict.reason}"
    return f"{heading}\n{textwrap.indent(candidate.source, '    ')}\n"


def _examined(seed: int) -> tuple[bool, str, str]:
    candidate = program(seed)
    verdict = judge(candidate)
    text = described(candidate, verdict) if verdict.outcome == "wrong" else verdict.reason
    return candidate.documented, verdict.outcome, text


def run(programs: int, first_seed: int, processes: int | None) -> bool:
    seeds = range(first_seed, first_seed + programs)
    counts, documented, reasons = Counter(), Counter(), Counter()
    with ProcessPoolExecutor(processes) as pool:
        for is_documented, outcome, text in pool.map(
            _examined, seeds, chunksize=_PROGRAMS_PER_TASK
        ):
            counts[outcome] += 1
            documented[outcome] += is_documented
            if outcome == "wrong":
                print(text, flush=True)
            elif outcome == "declined":
                reasons[re.split(r", in \S+, line|\n", text)[0][:100]] += 1
    print("| Outcome | Programs | Within the manual | Meaning |\n|---|---|---|---|")
    for outcome, meaning in OUTCOMES.items():
        print(f"| {outcome} | {counts[outcome]:,} | {documented[outcome]:,} | {meaning} |")
    print("\nThe commonest reasons for declining:\n")
    for reason, count in reasons.most_common(_REASONS_SHOWN):
        print(f"{count:8,}  {reason}")
    traced = sum(counts[outcome] for outcome in TRACED)
    print(
        f"\nOf {programs:,} programs from seed {first_seed}: {traced:,} traced, "
        f"{counts['declined']:,} declined, {counts['idle']:,} idle, {counts['wrong']:,} wrong."
    )
    return not counts["wrong"]
