"""Vectors, masks and matrices, and the numbers that are made of them."""

from .table import either, inside, leaves, outside

inside("Three", "[$c, $c, $c + 0.1]")
inside("D", "np.array($Three)", 2)
inside("D", "$new = np.array($Three)", 2)
inside("D", "np.linspace($c, 4, 3)\nnp.arange(${3|1, 4|3.0})")
outside(
    "D",
    """
    $new = np.array([1, 100, 120], $Narrow)
    $new = np.array($Three, object)
    $new = np.ma.array($Three, mask=[0, ${0|1}, 0])
    $new = np.array([$c, ${np.nan|np.inf|-np.inf}, $c])
    $new = pd.Series([$c, ${$c|np.nan}, 0.3]${|, index=[2, 0, 1]})
    """,
)
inside("Table", "$new = np.array([[2, $c, $c], [$c, 3.1, $c], [$c, $c, 4.3]])")
inside("Reduce", either("sum sum prod mean max min std var"))
inside("Axis", either("0 1 -1 axis=0 axis=1 axis=-2"))

leaves("V", "$R ${*|+|-} $D\n$D ${*|+|-} $R\nnp.array([$R, $R, $c])")
inside(
    "V",
    """
    $V ${+|-|*} ${$V|$R|$D}
    ${$V|$R} / (1 + $V ** 2)
    $V ${** 2|// $p|% $p|* $A}
    np.$Ufunc($V)
    np.$Binary($V, ${$V|$R|$D})
    np.exp(-$V ** 2)
    np.${array|asarray|stack|hstack}([$R, $R, $R])
    np.where($A, $V, ${$V|$R|$c})
    np.select([$A, $A], [$V, $V], $c)
    ${np.clip($V, -1, $p)|$V.clip(0, $P)|$V.copy()|$V.astype(float)|$V.round(1)}
    (lambda t: np.piecewise(t, [t < $c, t > $c], [np.cos, ${$c|np.abs}${|, $c}]))($V * 1.0)
    $V[${::-1|[2, 0, 0]|:|...|np.array([1, 2, 0])}]
    np.${flip($V)|roll($V, $i)|cumsum($V)|take($V, [1, 1, 0])|atleast_1d($V)}
    np.${concatenate([$V[1:], [$R]])|append($V[:2], $R)|diff(np.append($V, $R))}
    np.${tile($V, 2)[1:4]|repeat($V, 2)[1:4]|full(3, $R)|broadcast_to($R, (3,))}
    np.${ones|zeros}${(3)|_like($V)} + $R
    ${$M @ $V|$V @ $M|$Table @ $V|$V @ $Table|np.dot($M, $D)|$M.dot($V)}
    $M[${$i|:, $i|$i, ::-1|[0, 1, 2], [2, 0, 1]}]
    ${np.$Reduce($M, $Axis)|$M.$Reduce($Axis)}
    ${np.diagonal($M)|$M.ravel()[::3]|$M.reshape(-1)[2:5]|$M.flatten()[-3:]}
    np.einsum("${ij,j->i|ij,i->j|ji,j|ii,i->i}", $M, $V)
    np.linalg.${solve(${$C|$Table}, $V)|norm($M, axis=${0|1})}
    """,
)
outside(
    "V",
    """
    ($V * ${1|50}).astype($Narrow)${| * 3| + $A}
    np.array([$R, $I, $B], ${|dtype=}$Narrow)
    np.array([$I, $I, $n]) ${// 2|/ 2|** 2|% 3|* 2**62 // 2**62}
    $A ${+|*|^|**} $A
    np.${cumsum|cumprod|sort|argsort|gradient|nancumsum|unwrap}(${$V|$V|$A})
    np.${add|multiply|maximum|subtract}.accumulate($V)
    np.${subtract|add|maximum|hypot|logaddexp|multiply|fmax}.reduce($M${|, 1|, initial=1})
    np.diff($V, ${prepend=$c|append=$R|n=0|1, -1, 0})
    np.diff(${$M, axis=0|$M, 1, 0|$M > $c, axis=0})[0]
    np.cumsum($M${, 0|, axis=1})[1]
    np.$Binary($V, $R, out=np.${ones(3)|full(3, 2.0)|zeros_like($V)}${|, where=$A})
    np.take($V, [0, 4, -5], mode="${wrap|clip}")
    np.${ravel($M, |reshape($M, -1, order=}"${F|K|A|C}")[1:4]
    $M${|.T}.${ravel(|flatten(|reshape(9, order=}"${F|K|A}")[1:4]
    np.${array|asarray|copy}($M${|.T}, order="${F|C|K}").ravel("${K|A}")[1:4]
    np.${concatenate|hstack}([$V[:2], [$R]], dtype=$Narrow, casting="unsafe")
    np.${append($M, [$V], axis=0)[-1]|append($M, $M, 1)[0, 2:5]|concatenate([$M, $M], None)[2:5]}
    np.${insert($V[:2], 1, $R)|delete(np.append($V, $R), 1)|pad($V[:1], 1)|resize($V[:2], 3)}
    np.${cross($V, $V)|convolve($V, $D, "same")|linspace($R, $R, 3)|diag($M)|choose($A, [$V, $V])}
    np.ma.${log|sqrt|abs|exp|masked_invalid|asarray|cumsum}($V)${|.filled(0)}
    np.ma.${where($A, $V, $c)|masked_less($V, $c)|array($V, mask=$A)|clip($V, 0, 1)}
    np.${emath.sqrt($V).real|linalg.diagonal($M)|linalg.matmul($M, $V)|linalg.cross($V, $D)}
    np.${average($M, 0, $D ** 2 + 1)|average($M, axis=1, weights=[1, 2, 4])|ptp($M, 0)}
    np.linalg.${solve($M + 9 * np.eye(3), $V)|eigvalsh($C)}
    np.where($A, $V, ${np.nan|np.inf|-np.inf})
    np.nan_to_num(np.log(abs(np.floor($V))), ${neginf=$c|copy=False, neginf=-5})
    np.einsum("${...j,j|ij,j->i|Ba,a}", $M, $V, ${optimize=True|order="F"|dtype=float})
    np.einsum($M, [0, 1], $V, [${0|1}])
    np.array(${[t * 2 for t in $V]|list(reversed($V))|$V.tolist()|list(map(abs, $V))})
    """,
)

leaves("A", "$V $Compare $c")
inside("A", "$V $Compare ${$c|$R|$V}\n$A ${&|^} $A\n$A | $A\n~$A\nabs($V - $c) < $p\n$D > $R")

leaves("M", "$Table ${*|+} $R\nnp.outer($V, $D)")
inside(
    "M",
    """
    $M ${+|-|*|@} ${$M|$Table}
    $M ${+|*} ${$V|$R|$V[:, None]}
    np.${outer|add.outer|subtract.outer}($V, $V)
    np.${array|stack|vstack|column_stack}([$V, $D, $V])
    np.stack([$V, $V, $D], ${1|axis=-1})
    ${$M.T|np.transpose($M)|$M.swapaxes(0, 1)|np.moveaxis($M, 0, 1)|$M[::-1]|np.flip($M, $Axis)}
    np.${tile($V, (3, 1))|repeat($V, 3).reshape(3, 3)|roll($M, 1, $Axis)|squeeze($M[None])}
    np.$Ufunc($M)
    np.where($M > $c, $M, $V)
    np.linalg.${inv|cholesky}($C)
    np.einsum("${ij,jk|ij,kj->ik|ij,ij->ji}", $M, $M)
    $M - np.$Reduce($M, $Axis, keepdims=True)
    """,
)
outside(
    "M",
    """
    np.${diag($V)|tril($M)|triu($M, 1)|rot90($M)|fliplr($M)|sort($M, 0)|vander($V)|cov($M)}
    np.linalg.${matrix_power($M, 2)|pinv($C)|outer($V, $V)|matrix_transpose($M)|solve($C, $M)}
    np.linalg.cholesky($C + np.tri(3, k=-1)${|.T} * 0.1${|, upper=True})
    np.linalg.inv(np.array([[0, $P, 0], [1, 0, $R], [0, 0, $P]]))
    linalg.${inv($C)|cholesky($C)|cholesky($C, lower=True)|solve($C, $M)|expm($C / 9)}
    linalg.solve($C + np.tri(3), $M, ${transposed=True|assume_a="sym"|lower=True, assume_a="sym"})
    np.${inner|dot|kron}($M, $M)[:3, :3]
    np.dot($M, np.stack([$M, $Table]))[:, 1]
    np.${meshgrid($V, $D)[0]|tensordot($M, $M, 1)|block([[$V], [$V], [$D]])}
    np.asarray(np.matrix($Table) * ${$M|$R})
    ($M > $c) @ ($M > $c)
    $M.astype($Narrow)
    """,
)
inside(
    "C",
    """
    np.eye(3) * $P + ${0.2|$U}
    np.array([[$P + 1, 0.5, 0], [0.5, 2, 0.3], [0, 0.3, $P]])
    (lambda t: np.outer(t, t) + np.eye(3))(np.sin($V))
    """,
)

inside(
    "R",
    """
    $V[$i]
    $M[$i, $i]
    np.$Reduce(${$V|$V|$M})
    $V.$Reduce()
    ${sum|max|min}($V)
    ${$V @ $V|np.dot($V, $D)|np.inner($V, $V)|np.vdot($D, $V)|$V @ $Table @ $V}
    np.einsum(${"i,i", $V, $V|"i,ij,j->", $V, $M, $D|"ii", $M})
    np.linalg.norm(${$V|$V, 1|$V, np.inf|$V, ord=3|$M})
    np.linalg.${det($M)|slogdet($C)[1]|det($C[:2, :2])}
    np.${trace($M)|average($V, weights=[1, 2, 4])|trapezoid($V)|logaddexp.reduce($V)}
    np.sum(${$A|$V[$A]|$D * $A})
    np.${var|std}($V, ddof=1)
    """,
    6,
)
outside(
    "R",
    """
    ${len($V[$A])|$V[$A].size|$V[$A].shape[0]|np.size($V[$A])|np.shape($V[$A])[0]}
    ${len(np.where($A)[0])|np.count_nonzero($A)|np.sum(np.where($A))|len(np.flatnonzero($A))}
    np.${$Reduce|median|linalg.norm|nansum|any|all|trapezoid}(${$V[$A]|$D[$A]|$V[$A] + $R})
    np.sum(${np.ones_like|np.cumsum|np.diff|np.flip|np.exp|np.isfinite|np.atleast_1d}($V[$A]))
    np.sum($V[$A] ${+|*} ${$V[$A]|$D|np.ones(1)})
    ${$V[$A][0]|$V[$A][-1]|sum($V[$A])|sum(1 for t in $V[$A])|$V[$A] @ $V[$A]|$V[$A][::-1][0]}
    np.sum(${$M[$A]|$M[:, $A]|$M[$M > $c]|$V[np.where($A)]|$V[$A, None]|$V[$B]})
    np.${sum|prod|max|min}($V, ${initial=$c|where=$A, initial=1|axis=()|keepdims=True})${|.sum()}
    np.${sum|prod|mean|cumsum}($V * 9, ${|None, |0, }dtype=$Narrow).sum()
    np.${sum|prod|mean}($V * 9, 0, $Narrow)
    np.${mean|var|std}($V, where=${$A|[True, False, True]})
    np.${var|std}($V, ${0, None, None, 1|correction=1|ddof=3|mean=np.zeros(1)|0, float})
    np.${median|ptp|argmax|argmin|nanmax|nanmean|nanstd|amax|size|ndim}(${$V|$M})
    np.${percentile($V, 30)|quantile($V, 0.5)|average($V, returned=True)[1]|size($M, 0)}
    np.linalg.norm($V, ${0|-1|-np.inf|0.5|ord=2, keepdims=True}).sum()
    ${np.linalg|linalg}.norm($M, ${1|2|-1|np.inf|"fro"|"nuc"|ord=1, axis=(0, 1)})
    np.linalg.${vector_norm($M)|matrix_norm($M)|trace($M)|vecdot($V, $V)|multi_dot([$V, $M, $V])}
    np.linalg.${slogdet($M + np.eye(3) / 7)[0]|slogdet(-$C).logabsdet|cond($C)}
    np.${trace($M, 1)|trace($M, offset=-1)|diagonal($M, 1)[0]|vdot($M, $M)}
    np.trapezoid(${$V, $D|$V, x=$V|$V, dx=$R|$M, $Table, axis=0|$M, dx=2, axis=0}).sum()
    np.ma.${sum|mean|max|prod|median}(${$V|np.ma.log($V)})
    np.ma.${dot($V, $D)|average($V)|count(np.ma.sqrt($V))}
    np.${dot|inner|matmul}($A, $A) * $R
    ${$A.sum()|$A.max()|$A.mean()|sum($A)|np.add.reduce($A)|$A.prod()|max($A)} + $B
    $V[${np.argmax($V)|$N % 3|np.int64(1)|True}].sum()
    $M.${item(4)|item(1, 2)|flat[5]|mT[0, 1]|trace()|nbytes}
    $R if ${$R in $V|np.array_equal($V, $V)|np.allclose($V, $D, atol=2)|$V[:1] > $c} else $c
    """,
)

inside("Series", "$new = pd.Series($Three)")
inside("R", "np.sum(${($R - $Series) ** 2|$Series * $R|np.cos($Series.values - $R)})", 0.2)
outside(
    "R",
    """
    ($Series ${*|-} $R).${$Reduce|median|count}()
    ($Series * $R + pd.Series($Three, index=[2, 1, ${0|5}]))${[0]|.sum()|.iloc[0]}
    (pd.Series($Three, index=[2, 0, 1]) * $R)[${0|1}]
    np.sum(np.${log|sqrt}($Series + $R))
    """,
)

inside("Basis", "np.polynomial." + either("Polynomial Chebyshev Legendre Hermite Laguerre"))
inside("Polynomial", "$new = $Basis($Three${|, domain=[-1, 3]})\n\n$new = np.poly1d($Three)")
outside(
    "Polynomial",
    """
    $new = $Basis($Three, ${[0, 2], [1, 5]|window=[0, 3]})${|.deriv()|.integ()}
    $new = np.poly1d($Three, r=True)
    $new = np.polynomial.HermiteE([1, 2, 0, $c]) * $c
    """,
)
inside(
    "R",
    """
    np.sum($Polynomial(${$R|$R|$V}))
    np.polyval(${$Three|$D}, $R)
    np.polynomial.polynomial.polyval($R, $Three)
    np.interp($R, [-1, $p, 5], ${$D|$Three}${||, left=$c|, $c, $c})
    """,
    1.5,
)
outside(
    "R",
    """
    np.sum(np.${|polynomial.polynomial.}polyval(${$V, $D|$D, $V|$V, $R|$V, $V}))
    np.sum(np.polynomial.polynomial.polyval($V, $Table${|, tensor=False}))
    np.polynomial.${chebyshev.chebval|legendre.legval|hermite.hermval}($R, ${$D|$V})
    ${$Basis|np.poly1d}([$R, $c, 1])($R)
    np.interp($R, ${[0, 1, 2]|[0, 1, 1]|[2, 0, 1]}, $D, ${period=$p|period=-3|right=np.nan})
    np.interp(${$R, [0, 1, 2], $V|$c, np.arange(3) + $R, $D|$R, [0, 1, 2], $D, $R})
    np.interp(${$I|np.floor($R)}, [${0, 1, 1|0, 0, 1|0, 1, 2}], $D, $c, $c)
    """,
)
