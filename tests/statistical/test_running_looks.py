"""Running tests' posteriors, where finished experiments' looks show effects that fade or wander."""

import numpy as np
import pandas as pd
import pytest

import tarelift
from tests.statistical.corpora import covers
from tests.statistical.followed_up import early_looks, first_runs, with_looks


def read_out(rng, share, with_plans=True, **drift):
    """The running tests, and their posteriors with and without the finished ones' early looks."""
    rows = first_runs(rng, 2600, "fat tails")
    rows = rows.assign(true=2 * rows.true, estimate=rows.estimate + rows.true)
    finished, running = with_looks(rng, rows[:600], **drift), early_looks(rng, rows[600:], share, **drift)
    running = running.assign(is_running=True, snapshot=1)
    if with_plans:
        running["planned_std_error"] = rows.std_error
    fits = (tarelift.analyze(pd.concat([x, running])) for x in (finished, finished[finished.snapshot == 2]))
    return running.true.to_numpy(), *(fit.effects[600:] for fit in fits)


@pytest.mark.parametrize("with_plans", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_forecasts_allow_for_fading_and_wandering(with_plans):
    true, taught, untaught = read_out(np.random.default_rng(0), 0.5, with_plans, fade=1.5, wander=0.5)
    is_win = taught.is_win.to_numpy()
    ratios = [x.shrunk_mean[is_win].sum() / true[is_win].sum() for x in (taught, untaught)]
    coverage = [covers(x, "shrunk", true)[is_win].mean() for x in (taught, untaught)]
    print(ratios, coverage)
    assert ratios[0] == pytest.approx(1, abs=0.1)
    assert ratios[1] > 1.3
    assert 0.85 < coverage[0] < 0.96
    assert 0.85 < covers(taught, "shrunk", true).mean() < 0.96
    assert taught.prob_improves.mean() == pytest.approx(np.mean(true > 0), abs=0.04)


@pytest.mark.slow
def test_steady_effects_lose_next_to_nothing():
    true, taught, untaught = read_out(np.random.default_rng(1), 0.25)
    errors = [np.mean((x.shrunk_mean - true) ** 2) for x in (taught, untaught)]
    assert errors[0] < 1.02 * errors[1]
    assert taught.shrunk_sd.mean() < 1.05 * untaught.shrunk_sd.mean()


def test_only_a_test_with_information_to_come_is_read_as_an_early_look():
    rng = np.random.default_rng(2)
    fit = tarelift.analyze(with_looks(rng, first_runs(rng, 400), fade=1.6))
    new = pd.DataFrame({"experiment_id": list("abc"), "estimate": 4.0, "std_error": 1.0, "metric": "0000"})
    early, at_plan, ended = fit.shrink(
        new.assign(is_running=[True, True, False], planned_std_error=[0.7, 1, 1])
    ).shrunk_mean
    assert early < 0.95 * ended
    assert at_plan == pytest.approx(ended, rel=0.03)
