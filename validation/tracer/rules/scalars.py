"""Real numbers, integers, truth values and complex numbers."""

from .table import either, inside, leaves, outside

inside("c", either("-2.5 -2 -1.3 -1 -0.5 0 0.0 0.2 0.25 0.5 0.7 1 1.0 1.5 1.7 2 2.2 3"))
inside("p", either("0.3 0.5 0.8 1 1.0 1.5 2 2.5 3 4.2"))
inside("n", either("1 2 2 3 3 4 5"))
inside("i", either("0 1 2 -1 -2"))
inside("Compare", either("< <= > >="))
inside("Narrow", either("bool int np.int8 np.uint8 np.int32 np.int64 np.float16 np.float32"))
inside("Ufunc", either("sin cos tanh arctan arcsinh abs fabs square cbrt sign negative positive"))
inside("Ufunc", either("floor ceil rint trunc sinc deg2rad degrees conj real"), 0.5)
inside("Binary", either("add subtract multiply maximum minimum fmax fmin hypot logaddexp"))
inside("Binary", either("arctan2 copysign heaviside"), 0.2)

inside("P", "abs($R) + $p\n$R ** 2 + $p\nnp.exp($S)\nmath.cosh($S)\nmax($R, $p)\n$p")
inside("U", "0.5 + 0.45 * ${np|math}.${sin|cos}($R)\n1 / (1.1 + abs($R))\n${0.2|0.5|0.9}")
inside("S", "2.5 * ${np|math}.${sin|cos}($R)\n${np.arctan|math.atan}($R)\nmin(max($R, -2.9), 2.9)")
leaves("N", "abs($I) % ${3|7|12}\nmin(abs($I), ${6|20})")
inside("N", "abs($I) % ${3|7|12}\nmin(abs($I), ${6|20})\n$n")

inside(
    "R",
    """
    $R ${+|-|*} $R
    $R ${+|-|*} $c
    $c ${+|-|*} $R
    $R / $P
    ${-|+}$R
    $R ** ${2|3|2.0|0|1}
    $P ** ${$c|$S}
    $R ${//|%} ${$p|-$p|$P}
    ${abs|float}($R)
    ${min|max}(${$R, $R|$R, $c|$c, $R, $R|[$R, $R]})
    sum(${[$R, $R]|($R, $c, $R)|[$R, $R], $c})
    sum($R * j for j in range(1, 4))
    round($R${|, 1|, 2|, 0})
    $R if $B else ${$R|$c}
    $R * $B
    """,
    6,
)
inside("R", "$I${| / $n| * $p}", 1.5)
inside(
    "R",
    """
    math.${sin|cos|tan|atan|tanh|asinh|erf|erfc|fabs|cbrt|degrees|radians}($R)
    math.${exp|expm1|exp2|sinh|cosh}($S)
    math.${log|log2|log10|log1p|sqrt|lgamma}(${$P|$P|$R})
    math.${asin|acos|atanh|gamma}($U)
    math.${atan2|copysign|hypot}($R, $R)
    math.${fmod($R, $P)|pow($P, $S)|log($P, ${2|10|0.5})|acosh(1 + $P)|fsum([$R, $R, $c])}
    np.$Ufunc($R)
    np.$Binary($R, ${$R|$c})
    np.${exp|expm1|exp2|sinh|cosh|i0|tan}($S)
    np.${log|log2|log10|log1p|sqrt|reciprocal}(${$P|$P|$R} * 1.0)
    np.${arcsin|arccos|arctanh}(${$U|$S})
    np.${mod|fmod|floor_divide|divide}($R, ${$P|-$p})
    np.${power|float_power}($P * 1.0, $S)
    np.where($B, $R, ${$R|$c})
    np.select([$B, $B], [$R, $R]${|, $c|, default=$R})
    np.clip($R, ${-1, $p|None, $c|$c, None|$R, $R})
    np.round($R${|, 1|, decimals=2})
    np.piecewise($R * 1.0, [$B, $B], [${$c|np.sin}, lambda t: t * $c${|, $c}])
    ${abs|np.abs|np.real|np.imag}($Z)
    $Z.${real|imag}
    ${cmath.phase|np.angle}($Z + 0.01j)
    """,
    6,
)

# Values that may be NaN or infinite, and what can make them finite again.
inside(
    "Odd",
    """
    np.${log|sqrt|arcsin|arccosh}($R)
    np.log(np.maximum($R, 0))
    np.where($B, ${np.nan|np.inf|-np.inf}, $R)
    ${math.nan|math.inf|-math.inf} if $B else $R
    np.divide($R, np.floor($R))
    """,
)
outside(
    "R",
    """
    ${max|min}(${$Odd, $R|$R, $Odd|[$c, $Odd, $R]})
    np.$Binary(${$Odd, $R|$R, $Odd})
    np.${$Ufunc|exp|isnan|isinf|isfinite|isneginf|isposinf|signbit}($Odd) * 1.0
    np.tanh(np.nan_to_num($Odd${|, nan=$c|, neginf=$c|, posinf=$c|, True, $c, 2, -2}))
    np.${nansum|nanmax|nanmin|nanmean|nanprod|max|min|sum|prod|median}([$Odd, $R, $c])
    np.clip(${$Odd, -1, 1|$R, $Odd, 2|$R, -2, $Odd})
    np.where($Odd ${$Compare|==|!=} ${$c|np.inf|$Odd}, $R, $c)
    $R if ${|not }${$Odd|$Odd $Compare $c|math.isnan($Odd)|math.isfinite($Odd)} else $c
    $Odd ${* 0|** 0|* $B|/ np.inf|% 2|// 2|- $Odd}
    ${0 *|1 **|$R %|$R //|0 /|$R /} $Odd
    (lambda t: ${t - t|t / t|t == t|t != t|t * 0|t <= t})($Odd)
    np.interp($Odd, [0, 1, 2], $D)
    np.isclose($Odd, ${$Odd|np.inf}${|, equal_nan=True}) * 1.0
    ${np.imag|np.real|np.angle}($Odd)
    """,
)
outside(
    "R",
    """
    $B ${+|-|*|**} $B
    ${~|-|+}$B
    ${sum|np.sum|max|np.mean|np.prod|math.fsum}([$B, $B, $B])
    (${abs|round|int|float|np.abs|np.square|np.floor|math.floor}($B) + $B) * $R
    np.${add|multiply|maximum|minimum|dot}($B, $B) + $B
    np.where($B, $B, $B) + $B
    $R ${and|or} $R
    ${max|min}($R, $R, key=${abs|lambda t: -t})
    ${max|min}([t for t in ($R, $R) if t > $c], default=$c)
    sorted([$R, $R, $c]${|, reverse=True|, key=abs})[$i]
    divmod($R, ${$p|-$p})[${0|1}]
    ${round|np.round}($R * ${1|5|25}, ${-1|1|None})
    round($I / ${20|200|8}, ${1|2})
    $I ${//|%} ${0.1|0.2|0.7}
    $R ** ${0.5|-1|-2|1.5|$I|(1 / 3)}
    abs($R ** ${0.5|1.5|$S})
    math.${remainder($R, $p)|ldexp($R, $n)|modf($R)[0]|frexp($R)[0]|prod([$R, $R], start=2)}
    math.${dist([$R, 1], [0, $R])|hypot($R)|hypot($R, $R, $c)|isclose($R, $c, abs_tol=0.5)}
    ${math.copysign(1, |np.copysign(1, |np.arctan2(0, |np.divide(1, }${-|}($R * 0.0))
    np.emath.${sqrt|log|log2|arcsin|arccos}($R).${real|imag}
    abs(np.emath.${power($R, 0.5)|logn(2, $R)|sqrt($R)})
    np.ma.filled(np.ma.${log|sqrt|arcsin}($R), $c)
    statistics.${mean|fmean|median}([$R, $R, $c])
    statistics.NormalDist($c, $p).${pdf|cdf}($R)
    """,
)
outside(
    "R",
    """
    $Narrow($R * ${1|10|100}) * ${1|2|50}
    np.${asarray|array}($R * ${1|100}, ${|dtype=}$Narrow) ${+ 0.5|* 3|// 2}
    np.${float32($R + 1e6) - 1e6|float16($R)|float64($R)|longdouble($R)|complex64($Z).real}
    np.$Binary($R, $R, dtype=${float|np.float16})
    np.${add|multiply}($R, $R, dtype=$Narrow, casting="unsafe")
    np.${full_like|full}(${1|np.ones(1, int)}, $R${|, int|, dtype=bool})${|.sum()}
    np.${zeros|ones}_like(${$R|$I|$B}${|, dtype=bool|, int|, shape=2}).sum() + $B
    np.clip($R, ${2, 1|min=$c|max=$c|a_min=$c, a_max=None})
    np.isclose($R, $c, ${0.3|0, 0.5|atol=0.5|rtol=0.5}) * $R
    np.angle($Z, ${True|deg=True})
    np.piecewise(${$I|$R}, [$B], [${0.5|lambda t: t / 3}${|, 1.5}])
    np.select([$B, $B], [$B, $B], ${False|0}) + $B
    np.${fix|spacing|signbit|iscomplex|isreal|logical_not|nan_to_num|real_if_close}($R) * $R
    np.${digitize($R, [0, 1, 2])|searchsorted([0, 1, 2], $R)|logaddexp2($R, $R)|ldexp($R, 2)}
    $D[int($U * 3)]
    [$R, $R][${$B|bool($B)|int($B)}]
    {0: $c, 1: $c, 3: $R}.get(${$I|$R|$B}, $c)
    sum(1 / (j + 1) for j in range($N))
    float(fractions.Fraction($I, 3) + ${1|$R})
    $R * ${fractions.Fraction(1, 3)|np.float32(0.1)|np.int8(100)|np.uint8(200)|np.True_}
    """,
)

# A function can ask a value what it is, and a symbol must not give another answer.
inside("Any", "${$R|$R|$I|$I|$B|$Z|$V|np.asarray($R)|float($R)|np.float64($R)}")
outside(
    "R",
    """
    $R if isinstance($Any, ${float|int|bool|complex|np.ndarray|(int, float)}) else $c
    $R if isinstance($Any, ${np.floating|np.generic|numbers.Real|numbers.Integral}) else $c
    $R if isinstance($Any, collections.abc.${Iterable|Sized|Hashable}) else $c
    $R if type($Any) ${is float|is int|in (float, np.float64)|is np.ndarray|== bool} else $c
    $R if hasattr($Any, "${__len__|__iter__|shape|dtype|is_integer|bit_length|node}") else $c
    $R if np.${isscalar|iterable|iscomplexobj|isrealobj|ndim}($Any) else $c
    $R if np.asarray($Any).dtype${.kind == "f"|.kind in "iu"| == bool| == float} else $c
    $R if $B is ${True|False|np.True_} else $c
    $R * len(${type($Any).__name__|$Any.__class__.__name__})
    $R * getattr($Any, "${ndim|size|denominator|itemsize}", 2)
    len(${str|repr|format|ascii}(${$I|$B|round($R, 1)}))
    $R if "${1|3|-}" in ${str($I)|"%d" % $I|"%s" % $I|str([$I])} else $c
    (lambda t: len(f"{t${|:d|:b|!r|:.1f}}"))($I)
    (lambda t: float(f"{t:.1f}"))($R)
    len(${bin|hex}($I)) + ${0|hash($I) % 3}
    $R if $I in ${(1, 2, 5)|range(0, 9, 2)|[0, 3]|frozenset([1, 4])|np.arange(3)} else $c
    $R if float($R).is_integer() else $c
    copy.${copy|deepcopy}($R)
    """,
)

leaves("B", "$R $Compare $c")
inside(
    "B",
    """
    $R $Compare $c
    $R $Compare $R
    $c < $R <= ${2|3.5}
    abs($R - $c) < ${0.05|0.5}
    $I ${==|!=|$Compare} ${$n|$I}
    $I % ${2|3|7} == ${0|1}
    $B ${and|or|&|^} $B
    $B | $B
    not $B
    np.logical_${and|or|xor}($B, $B)
    ${$A.any()|$A.all()|np.any($A)|np.all($A)|any($A)|all([$B, $B])}
    """,
)

inside(
    "I",
    """
    $I ${+|-|*} ${$I|$n}
    $I ${//|%} ${$n|-$n|7|10|(1 + $N)}
    ${abs|-}($I)
    $I ** ${2|3}
    ${2|3|(-1)} ** $N
    ${min|max}($I, ${$I|$n})
    ${int|round|math.floor|math.ceil|math.trunc}($S * ${1|2|10})
    $I if $B else $n
    math.factorial($N)${| // math.factorial($N)}
    math.${comb|perm}(${$N|20|$N + 5}, $N)
    int($B)
    """,
)
outside(
    "I",
    """
    $I ${&|^} ${$I|$n|0b1011}
    $I | ${$I|$n}
    $I ${<<|>>} ${$n|$N}
    ${0b1011011|1} ${<<|>>} $N
    ~$I
    ($I ** ${7|12|25} + $n) % ${7|10|1000}
    ($I + ${2**53|10**17|10**30}) ${% 7|% 2|// 3 % 5}
    ($I + 2**60) - 2**60
    (${2**64 + 1|3**40} * $I) % ${10|11}
    math.${factorial($N + 15)|comb(70 + $N, 30)} % ${11|23|1000}
    pow($I, $n, ${5|7})
    math.${gcd($I, 12)|lcm($I, 4)|isqrt(abs($I))|perm($N)}
    int($I).${bit_length()|bit_count()|numerator|real|conjugate()}
    divmod($I, ${$n|-$n})[${0|1}]
    round($I * 5, -1)
    int(np.${int8|uint8|int16}($N) * ${20|100} ${+ 100|- 120})
    int(np.${power|multiply|left_shift}($I * 10**${1|9}, ${$N|10**12}) % 1000)
    int(np.${gcd|bitwise_and|bitwise_xor|floor_divide|mod|fmod|right_shift}($I, ${$n|$N}))
    int(np.${reciprocal|invert|sign|square}($I))
    sum(map(int, str(abs($I))))
    int(${math.log10|math.log2|math.sqrt|math.cbrt}(abs($I) + 1))
    int(math.log(${10|2|3} ** $N, ${10|2|3}))
    """,
)

leaves("Z", "$R + ${1j|0.5j|-2j}\n$R * (1 + 2j) - $p\ncomplex($R, $R)")
inside(
    "Z",
    """
    $Z ${+|-|*} ${$Z|$R|2j}
    ${$Z|$R|1} / ($P + 1j * $R)
    $Z ** ${2|3|-1|0.5|1.5}
    ${np|cmath}.${exp|sin|cos}($S + 1j * $S)
    ${np|cmath}.${sqrt|log}($Z)
    ${np.conj($Z)|$Z.conjugate()|-$Z|np.square($Z)}
    ${np|cmath}.exp(1j * $R)
    np.where($B, $Z, ${$Z|$R})
    np.sum($V * np.exp(1j * $D))
    """,
)
outside(
    "Z",
    """
    cmath.${sqrt|log|tan|tanh|asin|atan|log10|sinh}(${$S|$Z})
    cmath.${rect($P, $R)|log($Z, 2)}
    np.${sqrt|log|sign|tanh|round|log1p|log10|arcsin}(${$R + 0j|complex($R)|$Z|np.conj($R + 0j)})
    ${$Z|(-2)|($R + 0j)|0j} ** ${$S|0|(1j * $S)}
    complex(${$Z, $R|$R, $Z|real=$R, imag=$R|imag=$R})
    np.${maximum|minimum|dot|vdot|inner}($Z, $Z)
    np.${vdot|dot|inner|vecdot}($V * 1j + $D, $V + 2j)
    np.${var|std|mean|prod|max|linalg.norm|nansum}($V + 1j * $V)
    np.${asarray|array}($Z${|, complex|, float}) + 0j
    np.interp($R, [0, 1, 2], $D * 1j)
    """,
)
