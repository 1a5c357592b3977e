"""A staged function equals the plain one, under every transformation."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxveh.numerics import arctan, sin
from jaxveh.solve import cpu_loops, kernels
from jaxveh.solve.staging import fused, staged

SIZE = 6


def plain(p, y):
    """Scalar arithmetic of several types, on both sides of an operation that is not scalar."""
    gain, positive = jnp.exp(p[0]) / p[1], y[0] > 0
    mixed = [sin(gain * a) * b + arctan(b / p[1]) for a, b in zip(y, y[1:] + y[:1], strict=True)]
    table = jnp.cumsum(jnp.stack(mixed))
    rates = [jnp.where(positive, table[i], -a) * jnp.sqrt(1 + a * a) for i, a in enumerate(y)]
    return {"rates": rates, "flag": positive, "fixed": gain, "same": y[1], "literal": 2.0}


def hoisted(p, y):
    return staged(lambda y: plain(p, y), y)(y)


def nested(p, y):
    return fused(lambda p, y: hoisted(p, [a + 0 * b for a in y for b in p[:1]]))(p, y)


def looped(function):
    def final(p, y):
        def step(y, _):
            return [a + 0.1 * b for a, b in zip(y, function(p, y)["rates"], strict=True)], None

        return sum(jax.lax.scan(jax.checkpoint(step), y, length=3)[0])

    return final


def arguments(p_shape=(), y_shape=()):
    random = np.random.default_rng(0)
    return list(random.uniform(0.5, 1, (2, *p_shape))), list(random.normal(size=(SIZE, *y_shape)))


def assert_same(transform, args, ours=nested, tolerance=1e-11):
    actual, expected = jax.jit(transform(ours))(*args), jax.jit(transform(plain))(*args)
    for got, wanted in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)


@pytest.fixture(autouse=True)
def narrow_loops(monkeypatch):
    monkeypatch.setattr(cpu_loops, "WIDTH", 12)


def test_values_and_types(precision):
    assert_same(lambda f: f, arguments(), tolerance=1e-5 if precision == "float32" else 1e-12)


@pytest.mark.parametrize("digits", [1, 8])
def test_constants_that_print_alike_stay_apart(digits):
    close = [np.array(each) for each in (0.11, 0.12, 0.12 + 1e-12)]
    with np.printoptions(precision=digits):
        found = jax.jit(fused(lambda y: [y * each for each in close]))(1.0)
    np.testing.assert_array_equal(found, close)


def test_a_batch_in_waves_of_short_chains(monkeypatch):
    monkeypatch.setattr(cpu_loops, "CHAIN", 3)
    assert_same(lambda f: jax.vmap(jax.grad(looped(f))), arguments((5,), (5,)))


def test_without_jit():
    np.testing.assert_allclose(nested(*arguments())["rates"], plain(*arguments())["rates"])


@pytest.mark.parametrize("size", [3, 70])
def test_nested_batches_of_different_arguments(size):
    def batched(function):
        return jax.vmap(jax.vmap(function, (None, 0)), (0, None))

    assert_same(batched, arguments((2,), (size,)))


@pytest.mark.parametrize("size", [0, cpu_loops.CLASHING])
def test_an_empty_batch_and_a_padded_one(size):
    assert_same(jax.vmap, arguments((size,), (size,)))


def test_forward_mode_in_a_batch():
    assert_same(lambda f: jax.vmap(jax.jacfwd(looped(f))), arguments((5,), (5,)))


def test_reverse_mode_of_a_batch_that_shares_parameters():
    def slopes(function):
        return jax.grad(lambda p, y: jax.vmap(looped(function), (None, 0))(p, y).sum(), (0, 1))

    assert_same(slopes, arguments((), (5,)))


def test_second_derivatives():
    assert_same(lambda f: jax.hessian(lambda p, y: f(p, y)["rates"][2]), arguments(), hoisted)


def test_an_unread_output_is_dropped_and_the_rest_keep_their_shape():
    assert_same(lambda f: jax.vmap(lambda p, y: f(p, y)["flag"]), arguments((4,), (4,)))


def test_the_lowering_for_other_devices(monkeypatch):
    def plainly(function, values):
        return kernels._plainly(*values, kernel=kernels.Kernel(function, (), (), ()))

    monkeypatch.setattr(kernels, "in_loops", plainly)
    assert_same(lambda f: jax.vmap(jax.vmap(f, (None, 0)), (0, None)), arguments((2,), (3,)))


def test_constant_arithmetic_leaves_the_loop():
    seen = []

    def trace(p, y):
        rate = staged(lambda y: jnp.cosh(p) * y, y)
        seen.append(str(jax.make_jaxpr(rate)(y)))

    jax.make_jaxpr(trace)(1.0, 2.0)
    assert "mul" in seen[0]
    assert "cosh" not in seen[0]


def test_side_effects_happen_in_order():
    said = []

    def talkative(y):
        jax.debug.callback(lambda _: said.append("late"), jnp.cosh(y + 1) + 1, ordered=True)
        jax.debug.callback(lambda _: said.append("early"), y, ordered=True)
        return y

    jax.jit(fused(talkative))(1.0)
    jax.effects_barrier()
    assert said == ["late", "early"]
