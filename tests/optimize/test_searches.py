import numpy as np
import pytest

from carom.optimize import Problem, descend, evolve, linearise, mean_interval

TIME = np.linspace(0, 1, 10)


def lines(truth, noise, rng, groups=12, offsets=0.0, high=5.0):
    """Fit a line's intercept and slope to groups of points. A third variable has no effect."""
    seen = truth[0] + truth[1] * TIME + noise * rng.normal(size=(groups, 10))
    seen += offsets * rng.normal(size=(groups, 1))

    def residuals(x, local):
        line = x[:, None, :1] + x[:, None, 1:2] * TIME + offsets * local.sum(axis=2, keepdims=True)
        return (line - seen).reshape(len(x), -1)

    terms, blocks = np.arange(seen.size), np.arange(groups)
    weights, bounds = np.full(seen.size, 1 / seen.size), (np.full(3, -5.0), np.full(3, high))
    problem = Problem(
        residuals, *bounds, terms, weights, terms // 10, blocks, seen.size, 1e-9, int(offsets > 0)
    )
    return problem, seen


def solve(problem, free=(True, True, True)):
    return descend(problem, np.zeros(3), np.array(free), more=lambda: True, iterations=30)


def spread(problem, found):
    return linearise(problem, found.x, found.local, np.ones(3, bool), np.full(3, 0.1)).spread()


def test_a_descent_ignores_a_wild_group_and_leaves_an_idle_variable_at_its_prior():
    problem, seen = lines([0.7, -1.2], 0.01, np.random.default_rng(0))
    seen[0] += 5
    found = solve(problem)
    assert found.stopped == "converged"
    assert found.x == pytest.approx([0.7, -1.2, 0], abs=0.02)


def test_a_descent_stays_within_bounds():
    assert solve(lines([0, 2], 0.01, np.random.default_rng(0), high=1.0)[0]).x[1] == pytest.approx(1)


def test_local_variables_take_up_each_block_s_own_offset():
    problem, seen = lines([0, 1], 0.001, np.random.default_rng(0), offsets=0.1)
    found = solve(problem)
    assert found.x[0] + 0.1 * found.local[:, 0] == pytest.approx((seen - TIME).mean(axis=1), abs=0.005)


def test_errors_cover_the_truth_and_keep_the_prior_where_nothing_is_seen():
    rng, covered = np.random.default_rng(0), []
    for _ in range(40):
        problem, _ = lines([0.5, 1], 0.05, rng)
        value, error = spread(problem, solve(problem)).estimate(np.ones(3, bool))
        covered.append(abs(value[1] - 1) < 2.2 * error[1] < 0.15)
        assert error[2] == pytest.approx(1)
    assert np.mean(covered) >= 0.9


def test_only_an_offer_with_evidence_is_taken():
    problem, _ = lines([0.5, 1], 0.05, np.random.default_rng(0))
    free = np.array([True, False, False])
    assert spread(problem, solve(problem, free)).select(free, ~free, 3).tolist() == [True, True, False]


@pytest.mark.parametrize("count", [1, 4])
def test_evolution_crosses_ripples_and_repeats_with_its_seed(count):
    def cost(x):
        return (60 * (x - 1) ** 2 + 1 - np.cos(25 * (x - 1))).sum(axis=1)

    def run():
        bounds, rng = (np.full(count, -3.0), np.full(count, 3.0)), np.random.default_rng(0)
        return evolve(
            cost, np.full(count, -2.0), np.ones(count), bounds, rng=rng, more=lambda: True, tolerance=1e-3
        )

    assert run().x == pytest.approx(1, abs=0.01)
    assert run().x.tolist() == run().x.tolist()


def test_the_interval_of_a_mean_has_the_textbook_width():
    samples = np.random.default_rng(0).normal(size=400)
    _, low, high = mean_interval(samples, np.random.default_rng(1))
    assert high - low == pytest.approx(2 * 1.96 * samples.std() / 20, rel=0.1)
