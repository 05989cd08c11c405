"""`scipy.special`, `scipy.interpolate` and `scipy.stats`."""

from .table import either, inside, outside

inside(
    "R",
    """
    special.${erf|erfc|ndtr|log_ndtr|expit|log_expit|dawsn|j0|j1|i0e|i1e|cosm1}($R)
    special.${erfcx|exprel|i0|i1|exp10|rgamma|gamma|gammaln|psi|expi}($S)
    special.${gammaln|digamma|loggamma|k0|k1|k0e|k1e|y0|y1|exp1|entr}(${$P|$P|$R})
    special.${logit|ndtri|erfinv|erfcinv|ellipk|ellipe}(${$U|$U|$S})
    special.${beta|betaln|xlogy|xlog1py}($P, $P)
    special.${binom|poch|powm1|boxcox|boxcox1p}($P, ${$p|$U})
    special.${xlogy|xlog1py}(${$N|$B * 1.0}, $R)
    special.${jv|yv|ive|kv|kve|gammainc|gammaincc|chdtr|chdtrc}($p, $P)
    special.${iv|jv|kn|yn|spherical_jn}($n, ${$U|$S})
    special.${betainc|betaincc}($p, $p, $U)
    special.eval_${hermite|hermitenorm|legendre|chebyt|chebyu|laguerre}($n, $S)
    special.${eval_gegenbauer($n, $p|eval_genlaguerre($n, $p|eval_jacobi($n, $p, $p}, $S)
    special.${zeta(1 + $P)|zeta(1 + $p, $P)|voigt_profile($R, $p, $p)|polygamma($n, $P)}
    special.${comb($N + 3, $N)|perm($N + 3, $n)|factorial($N)|lpmv(1, $n, $U)}
    """,
    2,
)
inside("R", "special.${logsumexp($V)|softmax($V)[$i]|log_softmax($V)[$i]}", 0.15)
outside(
    "R",
    """
    special.${comb|perm}(${$N|$I|$S * 3}, ${$N|$S|$n}${||, exact=True})
    special.comb(${$N|$S}, ${$N|$n}, repetition=True)
    special.${factorial|factorial2}(${$N|$S|$N - 5}${||, exact=True|, extend="complex"})
    special.${gamma|gammaln|psi|rgamma|loggamma|gammasgn|zeta|k0|y0|expi}(${$I % 7 - 3|$S})
    special.${binom|beta|betaln|poch|xlogy|boxcox|rel_entr|kl_div|powm1}($N - 3, ${$N - 3|$S})
    special.${jv|iv|kv|yv|ive|gammainc|gammaincc|polygamma}(${$c|-$n|$N}, ${$S|$N - 2})
    special.eval_${legendre|chebyt|hermite|laguerre|chebyu}(${$p|-$n|$N}, $S)
    special.${legendre|hermite|chebyt|laguerre}(3${|, monic=True})${|.deriv()}($S)
    special.spherical_${jn|yn|in}(${0|$n}, $S, ${True|derivative=True})
    special.${erf|gamma|expit|loggamma|wofz}($S + ${0j|0.5j}).real
    special.${zeta($S, $p)|zeta(2, $S)|multigammaln($P + 1, 3)|voigt_profile($R, $c, $c)}
    special.${hyp1f1($p, $p, $S)|airy($S)[0]|lambertw($P).real|owens_t($R, $p)|softplus($R)}
    special.${sinc|round|cbrt|log1p|expm1|exp2|sindg}($S)
    special.${logsumexp|softmax|log_softmax}($M, ${0|axis=1|axis=(0, 1)}).flat[0]
    special.logsumexp(${$V|[$Odd, $R]}, b=${$p|$c|$R}${|, keepdims=True}).sum()
    special.logsumexp($V, b=${$D|$V}, return_sign=True)[${0|1}]
    special.sph_harm_y(2, $i, $R, $R).${real|imag}
    integrate.${trapezoid($V, dx=2)|simpson($V)|cumulative_trapezoid($V)[1]}
    """,
)

inside("Knots", "[-2, -0.5, 0.2, 1, 2.2, 3], [$c, $c, $p, $c, $c, 1.1]")
inside("Spline", "interpolate." + either("CubicSpline PchipInterpolator Akima1DInterpolator"))
inside(
    "Curve",
    """
    $new = $Spline($Knots)
    $new = interpolate.make_interp_spline($Knots, k=${1|2|3})
    $new = interpolate.${InterpolatedUnivariateSpline($Knots|UnivariateSpline($Knots, s=1})
    $new = interpolate.interp1d($Knots, $Joining, bounds_error=False, fill_value=$Fill)
    $new = interpolate.${PPoly|BPoly}([[$c, $c], [$c, 1.0], [$c, $c]], [-1, 0.5, 2])
    """,
)
inside("Joining", either('"linear" "cubic" "quadratic" "nearest" "previous" "next" "zero"'))
inside("Fill", '${$c|($c, $c)|"extrapolate"|np.nan}')
outside(
    "Curve",
    """
    $new = $Spline($Knots, extrapolate=${False|True|"periodic"})${|.derivative()|.antiderivative()}

    $new = interpolate.UnivariateSpline($Knots, k=$n, s=0, ext=${0|1|2|3})

    $new = interpolate.interp1d($Knots, ${$Joining|"nearest-up"|"slinear"|2})

    $new = interpolate.PPoly([[$c, $c], [$c, 1.0]], [2, 0.5, -1]${|, "periodic"|, False})

    $new = interpolate.BSpline([-2, -1, -1, 1, 2, 3], $Three, 2${|, False|, "periodic"})

    $new = functools.partial(interpolate.splev, tck=interpolate.splrep($Knots), ext=${0|1|3})

    $new = interpolate.${BarycentricInterpolator|KroghInterpolator}($Knots)

    class Kind_$new(${$Spline|interpolate.interp1d|interpolate.UnivariateSpline}):
        def __call__(self, x):
            return super().__call__(np.sin(x)) + $c
    $new = Kind_$new($Knots)

    class Kind_$new(interpolate.interp1d):
        def _evaluate(self, x):
            return super()._evaluate(x) * 2
    $new = Kind_$new($Knots, bounds_error=False, fill_value=1.0)
    """,
)
inside("R", "$Curve(${$R|$R|$I})", 0.7)
outside("R", "$Curve(${$R|$I}${||, 1|, nu=2|, extrapolate=False|, ext=1})\n$Curve($Odd)")

_NO_SHAPE = """norm cauchy expon laplace logistic uniform arcsine cosine gibrat gumbel_l gumbel_r
halfcauchy halflogistic halfnorm hypsecant levy levy_l maxwell moyal rayleigh semicircular wald"""
_ONE_SHAPE = """gamma t chi chi2 alpha dgamma dweibull exponnorm fatiguelife fisk foldcauchy
foldnorm genextreme genlogistic gennorm genpareto gompertz invgamma invgauss invweibull loggamma
laplace_asymmetric loglaplace lognorm lomax nakagami pareto pearson3 powerlaw rdist rice skewnorm
truncexpon vonmises weibull_max weibull_min bradford"""
_TWO_SHAPES = """beta betaprime burr burr12 exponweib f gengamma jf_skew_t johnsonsb johnsonsu
mielke ncx2"""
inside("NoShape", "stats." + either(_NO_SHAPE))
inside("OneShape", "stats." + either(_ONE_SHAPE))
inside("TwoShapes", "stats." + either(_TWO_SHAPES))
inside("Place", "${|, $c|, $c, $p|, scale=$p|, loc=$c, scale=$p}")
inside(
    "Law",
    """
    $new = $NoShape(${|$c, $p|scale=$p})

    $new = $OneShape($p$Place)

    $new = $TwoShapes($p, $p$Place)

    $new = stats.${truncnorm(-1, $p|triang(0.3|trapezoid(0.2, 0.7|loguniform(0.2, $p}$Place)

    $new = stats.${Normal(mu=$c, sigma=$p)|Uniform(a=-1, b=$p)}${| * 2 + 1}

    $new = stats.rv_histogram(([1, $n, 0, 2], [-1, 0, 0.5, 2, 3]), density=${True|False})

    $new = stats.gaussian_kde([$c, $c, 0.1, 0.9]${|, 0.5|, weights=[1, 2, 3, 4]})

    class Kind_$new(stats.rv_continuous):
        def _pdf(self, x):
            return np.exp(-x * x) * $p
    $new = Kind_$new(${|a=0|a=-1, b=2})
    """,
)
outside(
    "Law",
    """
    class Kind_$new(stats.gaussian_kde):
        def ${evaluate|pdf|logpdf}(self, x):
            return super().evaluate(x) + super().evaluate(-x)
    $new = Kind_$new([$c, 0.1, 0.9])

    class Kind_$new(type(stats.${norm|expon|laplace})):
        def ${_pdf|_logpdf|pdf|logpdf}(self, x, *args, **options):
            return np.exp(-abs(x - $c))
    $new = Kind_$new()${|()|($c, $p)}

    class Kind_$new(type(stats.norm)):
        def ${_get_support|_support_mask}(self, *args):
            return (args[0] > $c) if args else (-1.0, $p)
    $new = Kind_$new()

    class Kind_$new(stats.rv_histogram):
        def _pdf(self, x):
            return super()._pdf(x) * x * x
    $new = Kind_$new(([1, 2], [-1, 0, 2]), density=True)

    class Kind_$new(stats.Normal):
        def _${pdf|logpdf}_formula(self, x, **parameters):
            return np.exp(-abs(x))
    $new = Kind_$new(mu=$c, sigma=$p)

    $new = ${stats.norm()|stats.gaussian_kde([0, 1, 3])|stats.norm().dist}
    $new.${pdf|logpdf|_pdf|evaluate} = lambda x: x * $c

    $new = type(stats.norm)(a=$c, name="norm")

    $new = stats.${truncate(stats.Normal(), -1, $p)|exp(stats.Normal())|abs(stats.Normal() + 1)}

    $new = stats.Mixture([stats.Normal(), stats.Normal(mu=$c, sigma=$p)], weights=[0.3, 0.7])

    $new = $OneShape($c, $c, $c)
    """,
)
inside(
    "Counts",
    """
    $new = stats.${poisson|dlaplace|planck|yulesimon}($p${|, 1|, loc=-2})
    $new = stats.${binom(12,|nbinom($p,|geom(|bernoulli(|logser(} ${0.3|0.8})
    $new = stats.${betabinom(9, $p, $p)|hypergeom(20, 7, 12)|randint(-2, 6)|zipf(2.5)}
    $new = stats.${skellam($p, $p)|boltzmann($p, 9)|zipfian($p, 9)|betanbinom(4, $p, $p)}
    $new = stats.rv_discrete(values=([-1, 2, 5], [0.2, 0.5, 0.3]))
    """,
)
inside(
    "R",
    """
    np.sum($Law.${pdf|logpdf}($S))
    np.sum($Law.pdf(${$R|$V}))
    $Counts.${pmf|logpmf}(${$N|$N - 3})
    $NoShape.${pdf|logpdf|cdf|sf}($S, ${$c, $p|$S|scale=$P})
    $OneShape.${pdf|logpdf}($S, ${$p|$p|$U * 3}$Place)
    $TwoShapes.${pdf|logpdf}($U, ${$p|$U * 3}, $p)
    stats.${norm($R, $P)|gamma($P)|t(3, $R)}.${pdf|logpdf}($S)
    stats.${poisson.logpmf($N, $P)|binom.pmf($N, 20, $U)|nbinom.logpmf($N, $p, $U)}
    stats.multivariate_${normal|t}.${pdf|logpdf}($V, $D, ${np.eye(3) + 0.3|$p * np.eye(3)})
    stats.dirichlet.logpdf((lambda t: [t / 2, t / 2, 1 - t])($U), [$p, 2, $p])
    """,
    1,
)
outside(
    "R",
    """
    np.sum($Law.${pdf|logpdf}(${$S|$S|$Odd|$I}))
    $Law.${cdf($S)|ppf($U)|pdf(x=$S)}
    $Counts.${pmf|logpmf|cdf|sf}(${$S|$N / 2|$N - 3|k=$N})
    ${$OneShape.pdf($S, $S|$NoShape.pdf($S, $R, $S|$NoShape.${cdf|sf|pdf}($Odd})
    stats.${poisson.pmf($N, $S)|binom.pmf($n, $S * 4, 0.3)|binom.pmf($N, $N, $S)}
    stats.${randint.pmf($n, 0, $S * 4)|hypergeom.pmf($n, 20, $N, 9)|poisson.pmf($N, 2, $S)}
    stats.${norm($R, $P)|expon($R)}.${mean()|std()|median()|entropy()|support()[0]}
    stats.Normal(mu=$R, sigma=${$P|$S}).${pdf($S)|ccdf($S)|cdf(-1, $S)|logpdf($S)}
    stats.multivariate_normal.pdf($V, ${$V|$D}, ${$C|[1, 2, $p]|$P|np.tri(3) + 3 * np.eye(3)})
    stats.multivariate_normal(cov=np.ones((3, 3)), allow_singular=True).pdf($V)
    stats.${zscore($V)[0]|gmean($V ** 2 + 1)|entropy($V ** 2 + 1)|mstats.gmean($V ** 2 + 1)}
    """,
)
