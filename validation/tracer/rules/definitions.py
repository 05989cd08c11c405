"""Helpers, closures and classes. Within a definition the only variable is `x`."""

from .table import inside, leaves, outside

inside("R", "$Function($R)", 3)
inside("V", "np.vectorize($Function, otypes=[float])($V)", 0.03)
leaves("Function", "$new = lambda x: $R")
inside(
    "Function",
    """
    def $new(x):
        return $R

    def $new(x, scale=$c, *, shift=$c):
        if $B:
            return shift
        return scale * $R

    def make_$new(scale):
        return lambda x: scale * $R
    $new = make_$new($c)

    $new = functools.partial(lambda scale, x, shift: scale * $R + shift, $c, shift=$c)

    @functools.${cache|lru_cache(8, typed=True)}
    def cached_$new(x):
        return $R
    $new = lambda x: cached_$new(float(x))

    $new = np.vectorize(lambda x: $R, otypes=[float])

    def $new(x, depth=$n):
        return $R if depth == 0 else $new(x / 2, depth - 1) + depth

    class Model_$new:
        shift = $c
        def __init__(self, scale):
            self.scale = scale
        @property
        def twice(self):
            return 2 * self.scale
        def __call__(self, x):
            return self.twice * $R + self.shift
    $new = Model_$new($c)${|.__call__}

    class Base_$new:
        def value(self, x):
            return $R
    class Model_$new(Base_$new):
        def value(self, x):
            return super().value(x + $c) * $c
    $new = Model_$new().value

    def terms_$new(x):
        yield $R
        yield $c
    $new = lambda x: sum(terms_$new(x))

    def $new(x):
        from math import cos
        return cos($R)
    """,
)
outside(
    "Function",
    """
    $new = np.vectorize(lambda x: $R${|, otypes=[int]|, otypes=[bool]|, "f"|, cache=True})

    $new = lambda x: np.vectorize(lambda x: ${1|True} if $B else $R)(x + $D).sum()

    $new = lambda x: np.vectorize(lambda x: np.sum($R), signature="()->()")(x + $D).sum()

    $new = lambda x: np.vectorize(lambda x, y: max(x, y), excluded=[1])(x + $D, $c).sum()

    $new = np.frompyfunc(lambda x: $R, 1, 1)

    @functools.cache
    def made_$new(size):
        return [0.0] * size
    def $new(x):
        made_$new(2)[0] = $R
        return made_$new(2)[0]

    @functools.singledispatch
    def $new(x):
        return $c
    $new.register(${float|int|numbers.Real}, lambda x: $R)

    class Model_$new:
        def __init__(self, x):
            self.value = $R
        def __${float|abs}__(self):
            return float(self.value)
    $new = lambda x: ${Model_$new(x).value|float(Model_$new(x))}

    class Model_$new:
        def __setattr__(self, name, value):
            vars(self)[name] = ${2 * value|abs(value)}
    model_$new = Model_$new()
    def $new(x):
        model_$new.value = $R
        return model_$new.value

    class Model_$new:
        value = property(lambda self: self.kept, lambda self, x: setattr(self, "kept", $R))
    model_$new = Model_$new()
    def $new(x):
        model_$new.value = x
        return model_$new.value

    model_$new = types.SimpleNamespace(value=$c)
    def $new(x):
        model_$new.value = $R
        return ${vars(model_$new)|model_$new.__dict__}["value"]

    class Model_$new:
        def __eq__(self, other):
            return True
        def __lt__(self, other):
            return other > $c
    model_$new = Model_$new()
    $new = lambda x: $R if ${model_$new == 1|model_$new < x|type(model_$new) is Model_$new} else 1

    class Pair_$new(${tuple|list}):
        def __getitem__(self, index):
            return $c
    pair_$new = Pair_$new([4, 5])
    $new = lambda x: $R * pair_$new[0]

    def $new(x):
        global last_$new
        last_$new = $R
        return (lambda: last_$new)()
    last_$new = $c

    $new = lambda x: functools.reduce(${operator.add|max|np.maximum}, [$R, $c, $R])

    $new = lambda x: eval("x + $c") * $R
    """,
)

outside(
    "R", "$R ${+|*|-|/} $Number\n$Number ${+|*|-} $R\nnp.$Binary($R, $Number)\nmax($R, $Number)"
)
inside(
    "Number",
    """
    class Kind_$new(${float|int|np.float64}):
        def __${add|mul|sub}__(self, other):
            return other * $c
        def __r${add|mul|sub|truediv}__(self, other):
            return other + $c
    $new = Kind_$new(2)

    class Kind_$new(float):
        def __array_ufunc__(self, ufunc, method, *inputs, **options):
            return $c
    $new = Kind_$new($p)

    class Kind_$new:
        __array_ufunc__ = None
        def __float__(self):
            return 2.0
        __radd__ = __rmul__ = __rsub__ = __rtruediv__ = lambda self, x: $R
    $new = Kind_$new()
    """,
)
inside("Ratio", "$new = $p * ${1000 * u.keV / u.MeV|100 * u.percent|u.dimensionless_unscaled}")
outside(
    "R",
    """
    float(${np.exp(-($R - $Ratio) ** 2)|$R * $Ratio|np.maximum($R, $Ratio)|$R > $Ratio})
    float(np.cos($R * ${30 * u.deg|u.rad}))
    ($R * u.km).${value|to_value(u.m)}
    """,
)
outside(
    "D",
    """
    class Kind_$new(np.ndarray):
        def __${mul|rmul|add|radd|sub|rsub}__(self, other):
            return np.asarray(self) * $c + other
    $new = np.array($Three).view(Kind_$new)

    class Kind_$new(np.ndarray):
        def ${sum|mean|max|dot}(self, *args, **options):
            return $c
    $new = np.array($Three).view(Kind_$new)
    """,
)
outside(
    "Polynomial",
    """
    class Kind_$new(${$Basis|np.poly1d}):
        def __call__(self, x):
            return super().__call__(x) + $R
    $new = Kind_$new($Three)

    class Kind_$new($Basis):
        _val = staticmethod(lambda x, coefficients: x * coefficients[0])
    $new = Kind_$new($Three)
    """,
)

inside(
    "Mutator",
    """
    def $new(array, x):
        array ${+=|*=} $R

    def $new(array, x):
        array[${...|0|array > $c}] = $R

    def $new(array, x):
        array = np.asarray(array)
        np.add(array, x, out=array)
    """,
)
inside(
    "Guarded",
    """
    def $new(x):
        try:
            return $Risk
        except $Error:
            return $c

    @contextlib.contextmanager
    def quiet_$new():
        try:
            yield
        except $Error:
            pass
    def $new(x):
        with quiet_$new():
            return $Risk
        return $c
    """,
)
inside(
    "Quiet",
    """
    class $new:
        __enter__ = lambda self: self
        __exit__ = lambda self, *error: True

    $new = functools.partial(contextlib.suppress, $Error)
    """,
)
