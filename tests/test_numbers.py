"""The kernel packs small numbers into words. Near every edge it must agree with fractions."""

from decimal import Context, Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crv

EDGES = [0, 1, 10, 1 << 31, 1 << 55, 1 << 58, 1 << 61, 1 << 62, 1 << 63, 1 << 64, 10**18, 10**19]
DIGITS = st.builds(int.__add__, st.sampled_from(EDGES), st.integers(-2, 2)) | st.integers(0, 9999)
WIDE = Context(prec=500)


@st.composite
def numerals(draw):
    value = Decimal(draw(DIGITS) * draw(st.sampled_from([1, -1])))
    value = WIDE.scaleb(value, -draw(st.sampled_from([0, 0, 0, 1, 2, 9, 17, 18, 19, 30])))
    return format(value, draw(st.sampled_from(["f", "f", "f", "+f", "E", "025f"])))


def quotient(a, b):
    return Fraction(Context(prec=28).divide(decimal(a), decimal(b)))


def decimal(fraction):
    return WIDE.divide(fraction.numerator, fraction.denominator)


RESULTS = {
    "x + y": Fraction.__add__,
    "x - y": Fraction.__sub__,
    "x * y": Fraction.__mul__,
    "x / y": quotient,
    "x % y": Fraction.__mod__,
    "abs(x)": lambda x, _: abs(x),
}


@pytest.fixture(scope="module")
def specification(backend):
    # A result becomes a quantified value, so that the violation spells it out.
    stage = " ".join(f"e{n}(x, y) do [ emit r({e}) ] -> A" for n, e in enumerate(RESULTS))
    text = f"""stage {{ skip(A) {{ {stage}
      order(x, y) do [ if x < y {{ emit r(-1) }} else if x <= y {{ emit r(0) }}
                       else {{ emit r(1) }} ] -> A }} }}
    qea {{ Forall(r) accept skip(A) {{ r(r) -> Failure }} }}"""
    return crv.parse_spec(text, backend=backend)


@settings(max_examples=500)
@given(numerals(), numerals())
def test_arithmetic_is_exact(specification, left, right):
    def result(event):
        report = crv.check(specification, [crv.Event(event, (left, right))])
        return report.violations[0].binding["r"]

    x, y = Fraction(left), Fraction(right)
    assert int(result("order")) == (x > y) - (x < y)
    for number, (expression, expected) in enumerate(RESULTS.items()):
        if y or expression not in ("x / y", "x % y"):
            assert result(f"e{number}") == format(decimal(expected(x, y)), "f"), expression
