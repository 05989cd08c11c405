"""Statements, which change a few local variables.

These are a number `a`, a vector `v`, a matrix `m` and an array of no axes `z`. Each array has a
partner (`w`, `row`, `cell`) that is a copy of it, the same object, or a view.
"""

from typing import NamedTuple

from .table import either, inside, outside


class State(NamedTuple):
    """Local variables: the kind of statement that changes them, and what the result reads."""

    start: str
    change: str
    reading: str
    terms: dict[str, list[str]]


NUMBER = State("a = $R", "$OnNumber", "a", {"R": ["a"]})
VECTOR = State(
    "v = $Fresh\nw = $OfVector",
    "$OnVector",
    "v[0] + 2 * v[1] - 4 * v[2] + np.sum(w * [0.3, 0.7, 1.9])",
    {"V": ["v", "w"], "R": ["v[1]"]},
)
MATRIX = State(
    "m = ${np.zeros((3, 3))|np.ones((3, 3))|np.eye(3)|$M * 1.0}\nrow = $OfMatrix",
    "$OnMatrix",
    "[1, 2, -4] @ m @ [0.3, 0.7, 1.9] + row[0] - 3 * row[1]",
    {"M": ["m"], "V": ["row"]},
)
CELL = State(
    "z = ${np.array($R * 1.0)|np.ones_like($R)|np.zeros(())|np.asarray($R)}\ncell = $OfCell",
    "$OnCell",
    "z + 3 * cell",
    {"R": ["z"]},
)

inside("Update", either("+= += -= *="))
inside(
    "OnNumber",
    """
    a $Update $R

    a ${/= $P|**= 2|%= $p|//= $p}

    a = $R

    if $B:
        $Do

    if $B:
        $Do
    elif $B:
        a = $c
    else:
        $Do

    if $B:
        return ${$R|$c|-np.inf}

    for j in range($n):
        a = a / 2 + j * $R

    for j in range(2):
        $Do

    for t in ${$D|$V|$Three}:
        if ${t > a|t < $c|$B}:
            ${break|continue}
        a += t

    steps = 0
    while a $Compare $c and steps < 4:
        a, steps = a / 2 + $c, steps + 1

    def shift(t):
        nonlocal a
        a = a + t
    shift($R)

    terms = [$R]
    terms.append($R)
    a += ${sum(terms)|terms.pop()|np.prod(terms)}

    before = a
    a $Update $R
    a = a - before / 2

    if $B:
        raise ValueError("out of range")

    with np.errstate(all="ignore"):
        $Do
    """,
)

# Each of these raises for some numbers, and never for a symbol.
inside(
    "Risk",
    """
    math.${log|sqrt|acos|log1p|acosh|atanh}($R)
    math.log(max($R, 0))
    ${1 /|1 //|1 %} ${$I|math.floor($R)|max(float($R), 0.0)}
    math.${exp|cosh}($R * 500) * 0
    math.${factorial($I % 9 - 3)|comb($I % 9 - 3, 2)|gamma($I % 5 - 2)|pow($R, 0.5)}
    ${int|round|math.floor}($Odd)
    np.linalg.cholesky([[1, 0.5], [0.5, $R]])[1, 1]
    np.max($V[$A])
    """,
)
inside("Error", either("ValueError ArithmeticError Exception Exception (ValueError,OverflowError)"))
outside(
    "OnNumber",
    """
    try:
        a += $Risk
    except${ $Error| $Error| BaseException|}:
        ${a = $c|return $c|pass|$Do}

    try:
        a = $Risk
    except $Error:
        ${raise|a = -np.inf|return np.nan|raise RuntimeError}
    else:
        $Do

    try:
        a = $Risk
    finally:
        ${return a|a += 1|$Do}

    with contextlib.suppress($Error):
        a += $Risk
        $Do

    with $Quiet():
        a += $Risk

    a += $Guarded($R)

    try:
        with np.errstate(all="raise"):
            a += $Odd
    except FloatingPointError:
        a = $c

    try:
        with warnings.catch_warnings(action="error"), np.errstate(all="warn"):
            a += $Odd
    except RuntimeWarning:
        a = $c

    try:
        a += ${len($R)|sum($R)|$R[0]|$R.shape == ()|operator.index($R)|float($Z)|$R.node is None}
    except (TypeError, IndexError, AttributeError):
        a -= $p

    try:
        ${assert $B|$Do}
        if $B:
            raise KeyError
    except (AssertionError, KeyError):
        a = $c

    match ${$I|$R|$B}:
        case ${0|1|True|int()|float()}:
            a += $R
        case _:
            a -= 1

    count = $B
    count += $B
    a += count

    seen = {$I: 1.0}
    a += seen.get($I, 2.0)
    """,
)

inside("Fresh", "np.${zeros(3)|ones(3)|full(3, 0.5)|zeros_like($V, dtype=float)}\n$V * 1.0")
outside(
    "Fresh",
    """
    np.${zeros|ones}(3, $Narrow)
    np.${zeros_like($V)|ones_like($A)|full(3, $n)|full_like($V, $c)|arange(3)|arange(3.0)}
    np.array(${[$I, $I, 1]|[1, 2, 3]|$Three|$V|$A|[$R, $R, $R], object})
    ${$V.astype($Narrow)|$D.copy()|np.linspace(0, 1, 3)}
    """,
)
inside("OfVector", "${v.copy()|np.array(v)|v + 0|v[[0, 1, 2]]|v.flatten()|v.astype(float)|v}")
outside(
    "OfVector",
    """
    v${[:]|[::-1]|[...]|.T|.real|.view()|.ravel()|.reshape(3)|.squeeze()|[None][0]|.conj()}
    np.${asarray|atleast_1d|ravel|flip|squeeze|real|transpose|ascontiguousarray|positive}(v)
    np.${asarray(v, float)|array(v, copy=False)|array(v, copy=None)|nan_to_num(v, copy=False)}
    np.${broadcast_to(v, 3)|broadcast_arrays(v, 1)[0]|einsum("i->i", v)|split(v, 1)[0]}
    np.${clip(v, None, None)|roll(v, 0)|stack([v])[0]|diff(v, 0)|sum(v, ())|where(True, v, 0)}
    ${v.astype(float, copy=False)|copy.copy(v)|+v|v * 1|v.round(9)|sum([v])|max([v])}
    """,
)
inside("Target", either("v v w"))
inside(
    "OnVector",
    """
    $Target[$i] ${=|$Update} $R

    $Target[${:2|1:|::2|[0, 2]|:|...}] ${=|$Update} ${$R|$V[0]|$c}

    $Target[$A] = ${$c|$R}

    mask = $A
    $Target[mask] ${=|$Update} ${np.sin(v[mask])|$V[mask]|$c}

    $Target $Update ${$V|$R}

    $Target /= $P

    $Target = $V * 1.0

    for j in range(3):
        $Target[j] = $R + j * v[j - 1]

    unset = np.empty(3)
    unset[:] = $V
    v = unset

    v[0], v[2] = v[2], v[0]
    """,
)
outside(
    "OnVector",
    """
    $Target${[:2]|[::-1]|[1:]|.T|.reshape(3, 1)|.flat|.real|[[0, 1]]}[${0|1|:}] ${=|+=} $R

    $Target[${1:|::-1}][${0|-1}] = $c

    $Target ${**= 2|//= $p|%= $p|@= $Table|+= v[::-1]|-= v[0]}

    $Target[1:] ${=|+=} v[:-1]

    $Target[${[0, 0, 1]|[2, 2, 2]}] ${=|+=} $V

    $Target[$A] = ${$V[$A]|[$R]|$V[:1]|np.sum(v[$A])}

    mask = $A
    picked = v[mask]
    ${mask[0] = True|mask &= $A|v += 1|picked *= 2|picked[:] = $c|mask ^= True}
    $Target[mask] = picked

    $Target[${np.where($A)|np.nonzero($A)|$B|$N % 3|np.argmax($V)|$A, ...}] = $R

    np.$Binary($V, $R, ${|out=}$Target${||, where=$A})

    np.${sin|negative|square|floor}(v, ${|out=}${$Target|w[::-1]})

    np.${clip($V, 0, 1, |cumsum($V, out=|dot($Table, $V, |sum($M, 0, out=|round($V, 1, }$Target)

    np.${matmul($M, $V|take($V, [2, 1, 0]|stack([$R, $R, $R]|mean($M, axis=1}, out=$Target)

    np.${put($Target, $i, |copyto($Target, |putmask($Target, $A, |place($Target, $A, }${$c|$R})

    np.copyto($Target, $V, where=${$A|[True, False, True]})

    np.${add|multiply|maximum}.at($Target, [0, 0, 2], ${$c|$R})

    $Target.${sort()|fill($R)|fill($c)|put(0, $c)|partition(1)|clip(0, 1, out=v)|__iadd__($R)}

    $Target[$A] = np.nan
    np.nan_to_num($Target, ${False|copy=False}, nan=$c)

    $Mutator(${$Target|$Target[1:]|$Target[0]}, $R)

    for t in ${v|[v, w]|v.reshape(3, 1)}:
        t += $R

    for t in v:
        v[2] = t + $R

    kept = ${v[0]|v[:1]|v[0, ...]|list(v)[0]|v.sum()|v.tolist()[0]}
    v[0] = $R
    a += np.sum(kept)

    terms = [$R, $c]
    same = terms
    terms ${+= [$R]|*= 2}
    a += sum(same)

    v.shape = (3, 1)
    a += np.sum(v * $D)
    v.shape = (3,)

    buffer = $Buffer
    buffer[:] = ${$V|$c}
    buffer${|[1:]} $Update $R
    a += np.sum(buffer)
    """,
)
inside("Buffer", "$new = np.zeros(3)")

inside("OfMatrix", "${m[0].copy()|m[:, 1] + 0|m.sum(0)}")
outside("OfMatrix", "${m[0]|m[:, 1]|m.T[2]|m.ravel()[:3]|m.T.ravel()[:3]|m.diagonal()|list(m)[1]}")
inside(
    "OnMatrix",
    """
    m[$i, $i] ${=|$Update} $R
    m[${$i|:, $i|:}] ${=|$Update} ${$V|$R}
    m[0, 1] = m[1, 0] = $R
    m[m $Compare $c] = $R
    m $Update ${$M|$V|$R}
    row[$i] = $R
    """,
)
outside(
    "OnMatrix",
    """
    m[$i][$i] ${=|$Update} $R
    m[:, $i][$A] = $c
    m[${$A|:, $A|$A, 0|$A, $A}] = ${$c|$R|$D}
    m${.T|.reshape(-1)|.ravel()|.T.reshape(-1)|.flatten()|.swapaxes(0, 1)}[1] = $R
    m[np.${diag_indices(3)|triu_indices(3, 1)|eye(3, dtype=bool)}] ${=|+=} ${$V|$R}
    m ${+= m.T|-= m[0]|@= m}
    np.fill_diagonal(m, ${$c|$R|$V})
    np.einsum("ii->i", m)[:] = $R
    m.sort(${0|1})
    row $Update $R
    $Mutator(m${|[0]|[:, 1]}, $R)
    """,
)

inside("OfCell", "${z.copy()|z + 0|float(z)}")
outside("OfCell", "${z|z|z[...]|z[()]|np.asarray(z)|z.reshape(())|z.T|z.item()|np.squeeze(z)}")
inside("OnCell", "z $Update $R\nz[${...|()|$B}] = $R\nz = np.where($B, z, $R)")
outside("OnCell", "cell $Update $R\n$Mutator(z, $R)\nnp.add(z, $R, out=z)\nz.fill($R)")
