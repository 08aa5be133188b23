"""What placebos teach about errors: smoothly, whatever the noisy ones say, and with `df` allowed for."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

import tarelift
from tarelift.assembly import assemble
from tarelift.pipeline.adjustment import adjust
from tarelift.pipeline.fit import fit_metrics
from tarelift.pipeline.indexing import index_estimates
from tarelift.settings import parse_settings
from tests.statistical.corpora import corpus, covers

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error:.*serves no experiment")

SETTINGS = parse_settings({})


def normal(mean=0.0, sd=0.0, factor=1.0):
    return lambda rng, std_error: rng.normal(mean, np.hypot(factor * std_error, sd))


def glitches(share, size):
    return lambda rng, se: rng.normal(0, se * np.where(rng.random(len(se)) < share, size, 1))


def student(rng, std_error):
    return std_error * rng.standard_t(3, len(std_error))


def simulate(rng, law, n_metrics, n_groups, n):
    """`n` tests without an effect in each group."""
    metric, group = np.divmod(np.arange(n_metrics * n_groups * n) // n, n_groups)
    std_error = rng.lognormal(0, 0.4, len(group))
    names = {"metric": np.char.zfill(metric.astype(str), 3), "placebo_group": group.astype(str)}
    return corpus(law(rng, std_error), std_error, **names)


def as_placebos(tests):
    return tests.rename(columns={"experiment_id": "placebo_id"})


def estimate_tables(experiments, placebos):
    """The tables that a fit takes, with any `df`."""
    inputs = {"experiments": experiments, "placebos": placebos}
    bare = {name: x if x is None else x.drop(columns="df", errors="ignore") for name, x in inputs.items()}
    assembled = assemble(bare, SETTINGS, False).tables
    for given, name in zip(inputs.values(), ("experiment", "placebo"), strict=True):
        table = assembled[f"{name}_estimates"]
        if given is not None and "df" in given:
            df = given.set_index(f"{name}_id").df[table[f"{name}_id"].to_pylist()]
            table = table.select([column for column in table.column_names if column != "df"])
            table = table.append_column("df", pa.array(df, pa.float64(), from_pandas=True))
        yield table


def received(experiments, placebos):
    """What each metric's effect distribution is given."""
    adjustment = adjust(index_estimates(*estimate_tables(experiments, placebos), SETTINGS))
    return [adjustment.unbiased(metric) for metric in range(experiments.metric.nunique())]


def learned(law, n_groups, n_placebos, n_metrics=20):
    rng = np.random.default_rng(n_placebos)
    experiments, placebos = (
        simulate(rng, law, n_metrics, n_groups, n) for n in (400 // n_groups, n_placebos)
    )
    return received(experiments, as_placebos(placebos)), experiments.std_error.to_numpy().reshape(
        n_metrics, -1
    )


@pytest.mark.parametrize(
    ("n_groups", "n_placebos"), [(1, 300), (100, 3), pytest.param(400, 1, marks=pytest.mark.full)]
)
@pytest.mark.parametrize(
    "law",
    [glitches(0.05, 6), glitches(0.15, 3), glitches(0.02, 20), student, normal(factor=2), normal(1, 1)],
    ids=["5% of 6", "15% of 3", "2% of 20", "t", "doubled", "biased"],
)
def test_experiments_errors_follow_the_law_that_the_placebos_show(law, n_groups, n_placebos):
    """Both the body and the tail, and among precise experiments as among noisy ones."""
    fits, std_error = learned(law, n_groups, n_placebos)
    tails = []
    for fit in fits:
        sd = np.sqrt(
            fit.noise[:, None] ** 2 * fit.stretch + fit.group_variance[:, None] + fit.common_variance
        )
        tails.append((2 * fit.chance * stats.norm.sf(abs(fit.estimate[:, None]) / sd)).sum(axis=1))
        assert fit.stretch.shape[1] <= 3
        assert fit.chance.sum(axis=1) == pytest.approx(1)
    for chosen in (std_error < 1, std_error > 1):
        tail = np.array(tails)[chosen]
        assert np.mean(tail < 0.5) == pytest.approx(0.5, abs=0.07)
        assert np.mean(tail < 0.1) == pytest.approx(0.1, abs=0.035)
        assert np.mean(tail < 0.01) < 0.02


def test_glitches_are_told_from_the_ordinary_error():
    fits, std_error = learned(glitches(0.05, 6), 1, 400)
    assert np.mean([fit.noise for fit in fits] / std_error) == pytest.approx(1, abs=0.05)
    log_odds = np.array([np.log(1 / fit.chance[0, 0] - 1) for fit in fits])
    assert log_odds.mean() == pytest.approx(np.log(0.05 / 0.95), abs=0.3)
    assert 0.6 < np.mean([fit.wild_doubt for fit in fits]) / log_odds.std() < 1.7


@pytest.mark.parametrize(("n_groups", "n_placebos"), [(1, 10), (1, 100), (40, 3)])
def test_clean_placebos_leave_estimates_and_errors_nearly_as_they_were(n_groups, n_placebos):
    fits, std_error = learned(normal(), n_groups, n_placebos, n_metrics=60)
    assert np.mean([fit.stretch.shape[1] == 1 for fit in fits]) >= 0.9
    assert np.median([fit.noise for fit in fits] / std_error) < 1.05
    doubt = np.median([fit.group_variance.mean() + fit.common_variance for fit in fits])
    assert doubt < 0.5 / (n_groups * n_placebos)


@pytest.mark.parametrize(("n_groups", "n_placebos", "bias"), [(1, 5, 3), (1, 20, 1), (100, 2, 0.4)])
def test_a_real_bias_is_still_removed(n_groups, n_placebos, bias):
    fits, _ = learned(normal(bias), n_groups, n_placebos, n_metrics=40)
    assert abs(np.mean([fit.estimate for fit in fits])) < 0.1 * bias


def programme(rng, n_groups, n=120):
    std_error = rng.lognormal(0, 0.4, n)
    estimate = rng.normal(0.8 * rng.standard_t(3.5, n), std_error)
    group = (np.arange(n) % n_groups).astype(str)
    return corpus(estimate, std_error, placebo_group=group, is_launched=estimate > 1.96 * std_error)


def totals(result):
    return result.impact.query("team == 'all' and period == 'all'").set_index("metric")


SWEEPS = {"one group": (1, 20), "few": (1, 5), "two groups": (2, 6), "thin": (6, 3), "lone": (30, 1)}


@pytest.mark.full
@pytest.mark.parametrize(
    ("shape", "seed"),
    [
        pytest.param(shape, seed, marks=[pytest.mark.full] * ((shape, seed) != ("one group", 0)))
        for shape in (*SWEEPS, "overlapping")
        for seed in range(3)
    ],
)
def test_one_placebo_moves_results_smoothly(shape, seed):
    """From no error to a wild one, which crosses the screens, the models, glitches and standing apart."""
    rng, (n_groups, n) = np.random.default_rng(seed), SWEEPS.get(shape, (1, 12))
    experiments, placebos = programme(rng, n_groups), as_placebos(simulate(rng, normal(), 1, n_groups, n))
    if shape == "overlapping":
        windows = np.convolve(rng.normal(size=n + 9), np.full(10, 10**-0.5), "valid")
        placebos = placebos.assign(
            estimate=windows, std_error=1.0, date=pd.date_range("2025-01-01", periods=n)
        )
    moves = {f"{step:03}": 0.05 * step * placebos.std_error * (placebos.index == 1) for step in range(160)}
    start = placebos.estimate * (placebos.index != 1) - 3 * (placebos.index == 1) * (shape == "overlapping")
    result = tarelift.analyze(
        pd.concat(
            experiments.assign(metric=name, experiment_id=name + experiments.experiment_id) for name in moves
        ),
        pd.concat(
            placebos.assign(metric=name, estimate=start + move).drop(columns="placebo_id")
            for name, move in moves.items()
        ),
    )
    total, effects = totals(result), result.effects.groupby("metric").first()
    step = (total.shrunk_total.diff().abs() / total.claimed_total).max()
    print(shape, seed, "largest step", step)
    assert step < 0.05
    for end in ("mean", "lower", "upper"):
        assert (effects[f"adjusted_{end}"].diff().abs() / effects.adjusted_sd).max() < 0.2
    assert shape != "one group" or set(result.bias.model) >= {"normal", "student_t"}


@pytest.mark.parametrize(
    ("n_groups", "n", "settings"), [(1, 30, {}), (1, 2, {}), (6, 4, {"bias_borrowing": True})]
)
def test_placebos_without_information_move_nothing(n_groups, n, settings):
    rng = np.random.default_rng(1)
    experiments = programme(rng, n_groups)
    placebos = simulate(rng, normal(0.3), 1, n_groups, n).drop(columns=["experiment_id", "metric"])
    idle = pd.DataFrame({"estimate": [1e5, -2e3, 0], "std_error": [1e5, 1e3, 1e9], "placebo_group": "0"})
    without, beside = (
        tarelift.analyze(experiments, given, **settings) for given in (placebos, pd.concat([placebos, idle]))
    )
    for name in ("effects", "bias", "impact", "findings"):
        tables = (getattr(x, name).drop(columns="n_placebos", errors="ignore") for x in (without, beside))
        pd.testing.assert_frame_equal(*tables)
    assert (~beside.placebo_checks.is_used).sum() == 3


@pytest.mark.filterwarnings("ignore:.*mix percent with fractions")
@pytest.mark.parametrize("size", [10, 40, 90])
def test_a_placebo_with_little_information_moves_little(size):
    rng = np.random.default_rng(2)
    experiments = programme(rng, 1).drop(columns="placebo_group")
    placebos = pd.DataFrame({"estimate": [*rng.normal(size=30), size], "std_error": [1] * 30 + [size]})
    without, beside = (tarelift.analyze(experiments, placebos[:n]) for n in (30, 31))
    assert totals(beside).shrunk_total.item() == pytest.approx(totals(without).shrunk_total.item(), rel=0.02)
    assert beside.effects.adjusted_lower.tolist() == pytest.approx(
        without.effects.adjusted_lower.tolist(), abs=0.02
    )


def with_noisy_errors(rng, tests, df):
    return tests.assign(std_error=tests.std_error * np.sqrt(rng.chisquare(df, len(tests)) / df), df=df)


def fitted(experiments, placebos):
    tables = fit_metrics(*estimate_tables(experiments, placebos), SETTINGS, {}).tables
    return tables["effects"].to_pandas(), tables["bias"].to_pandas()


def test_an_unadjusted_experiment_with_df_gets_students_interval_and_p_value():
    df = np.array([1, 2.5, 30, np.nan])
    effects, _ = fitted(corpus(np.full(4, 6.0), 2.0, df=df), None)
    law = stats.t(np.nan_to_num(df, nan=1e12))
    for stage in ("raw", "adjusted"):
        assert effects[f"{stage}_lower"].tolist() == pytest.approx(6 - 2 * law.ppf(0.95))
    assert effects.calibrated_p_value.tolist() == pytest.approx(2 * law.sf(3))
    assert effects.is_win.tolist() == [False, False, True, True]


@pytest.mark.parametrize("df", [2, 5, 50])
def test_an_adjusted_experiment_with_df_matches_a_convolution(df):
    placebos = as_placebos(corpus(3 + 2**0.5 * stats.norm.ppf((np.arange(4000) + 0.5) / 4000)))
    effects, _ = fitted(corpus([7.0], df=df), placebos)
    bias = 3 + stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    assert stats.t.sf(7 - effects.adjusted_lower[0] - bias, df).mean() == pytest.approx(0.05, abs=0.001)
    assert effects.calibrated_p_value[0] == pytest.approx(2 * stats.t.sf(7 - bias, df).mean(), rel=0.1)


@pytest.mark.parametrize("df", [3, 8])
def test_placebos_with_small_df_are_not_taken_for_a_fault(df):
    rng = np.random.default_rng(df)
    experiments = simulate(rng, normal(), 40, 1, 4)
    placebos = as_placebos(with_noisy_errors(rng, simulate(rng, normal(), 40, 1, 100), df))
    fits, (effects, bias) = received(experiments, placebos), fitted(experiments, placebos)
    assert (bias.model == "normal").mean() >= 0.9
    assert np.mean([fit.stretch.shape[1] == 1 for fit in fits]) >= 0.9
    assert np.mean(np.concatenate([fit.noise for fit in fits]) / experiments.std_error) < 1.05
    assert (effects.adjusted_sd / effects.raw_std_error).mean() < 1.05


@pytest.mark.parametrize(("mean", "sd"), [(0, 0), (1, 1), (0, 3), (40, 0)])
def test_intervals_cover_when_every_standard_error_is_noisy(mean, sd):
    rng = np.random.default_rng(4)
    known = [simulate(rng, normal(mean, sd), 1, 300, n) for n in (6, 15)]
    coverage, ideal = (
        covers(fitted(experiments, as_placebos(placebos))[0], "adjusted", 0).mean()
        for experiments, placebos in ([with_noisy_errors(rng, tests, 4) for tests in known], known)
    )
    assert coverage == pytest.approx(ideal, abs=0.03)
