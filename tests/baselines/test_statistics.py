import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from synthgait_baselines.clinical.anchors import anchor_figures
from synthgait_baselines.evaluation.protocol import Protocol
from synthgait_baselines.evaluation.statistics import Figure, agreement, draw_counts, drawn_sums, fisher_mean
from synthgait_data import LABELS

quick = settings(max_examples=25, derandomize=True, deadline=None)


def icc_by_anova(table):
    """ICC(2,1) of Shrout and Fleiss, for a table of targets by judges."""
    n, k = table.shape
    rows, judges = k * table.mean(1).var(ddof=1), n * table.mean(0).var(ddof=1)
    error = (table.var() * n * k - rows * (n - 1) - judges * (k - 1)) / (n - 1) / (k - 1)
    return (rows - error) / (rows + (k - 1) * error + k * (judges - error) / n)


def test_the_icc_used_as_a_reference_gives_shrout_and_fleiss_figure():
    table = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    assert icc_by_anova(table) == pytest.approx(0.29, abs=0.005)


@quick
@given(st.integers(0, 10**6), st.sampled_from([0, 100, 1e6]))
def test_each_draw_equals_scipy_on_the_resampled_rows(seed, offset):
    rng = np.random.default_rng(seed)
    x, clusters = offset + rng.normal(size=60), rng.integers(8, size=60)
    y = np.where(rng.random(60) < 0.1, np.nan, x + rng.normal(0.3, 0.7, 60))
    counts = draw_counts(8, 3, seed)
    found = agreement(x[:, None], y[:, None], clusters, counts)
    assert (counts.sum(1) == 8).all() and (counts[0] == 1).all()
    for draw, taken in enumerate(counts):
        a, b = (np.repeat(values, taken[clusters].astype(int) * np.isfinite(y)) for values in (x, y))
        bias, limit = (b - a).mean(), 1.96 * stats.tstd(b - a)
        expected = {
            "n": len(a),
            "r": stats.pearsonr(a, b).statistic,
            "mae": np.abs(b - a).mean(),
            "bias": bias,
        }
        expected |= {"icc": icc_by_anova(np.c_[a, b] - offset), "lower": bias - limit, "upper": bias + limit}
        assert {name: values[draw, 0] for name, values in found.items()} == pytest.approx(expected, abs=1e-7)


def test_draws_do_not_depend_on_how_they_are_blocked():
    drawn = np.random.default_rng(3).integers(3001, size=(800, 3001))
    counts = draw_counts(3001, 800, 3)
    np.testing.assert_array_equal(counts[1:], [np.bincount(row, minlength=3001) for row in drawn])
    np.testing.assert_array_equal(drawn_sums(counts, np.arange(3001))[1:], drawn.sum(1))


def test_intervals_are_scipys_over_participants():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 1)) + 0.2 * rng.normal(size=(30, 8))
    y = x + rng.normal(size=(30, 1))
    draws = agreement(x.reshape(-1, 1), y.reshape(-1, 1), np.arange(240) // 8, draw_counts(30, 10_000, 0))

    def r(people, axis):
        return stats.pearsonr(
            *(values[people].reshape(*people.shape[:-1], -1) for values in (x, y)), axis=-1
        ).statistic

    expected = stats.bootstrap([np.arange(30)], r, method="percentile", rng=rng).confidence_interval
    found = Figure.of(draws["r"][:, 0])
    assert (found.low, found.high) == pytest.approx(expected, abs=0.015)


def test_the_fisher_mean_gives_the_papers_average():
    assert fisher_mean(np.array([0.939, 0.882, 0.674, 0.667, 0.748, 0.915])) == pytest.approx(0.837, abs=1e-3)


def test_a_constant_or_two_points_have_no_correlation():
    x = np.arange(5.0)[:, None].repeat(2, 1)
    y = np.c_[np.full(5, 0.1), [1, 2, np.nan, np.nan, np.nan]]
    assert np.isnan(agreement(x, y, np.arange(5), draw_counts(5, 0, 0))["r"]).all()


@pytest.fixture
def protocol():
    views = np.tile(["side", "front", "back", "oblique"], 30)
    return Protocol(
        np.random.default_rng(0).normal(size=(120, 6)), views, np.arange(120) // 12, draw_counts(10, 200, 0)
    )


def test_views_are_chosen_and_averaged_as_in_the_paper(protocol):
    estimates = protocol.reference + np.random.default_rng(1).normal(size=(120, 6))

    def r(label, *views):
        used = np.isin(protocol.views, views)
        return stats.pearsonr(protocol.reference[used, label], estimates[used, label]).statistic

    every = ("side", "front", "back", "oblique")
    preferred = [r(0, *every), r(1, "side"), r(2, "side"), r(3, "front", "back"), r(4, "side"), r(5, "side")]
    averaged = [np.tanh(np.arctanh([r(label, view) for view in every]).mean()) for label in range(6)]
    score = protocol.score(estimates)
    for name, expected in (("preferred", preferred), ("view_averaged", averaged)):
        assert [score[name]["labels"][label]["r"].value for label in LABELS] == pytest.approx(expected)
        assert score[name]["mean_r"].value == pytest.approx(np.tanh(np.arctanh(expected).mean()))
    assert score["views"]["back"]["labels"]["arm_swing"]["r"].value == pytest.approx(r(5, "back"))


def test_a_comparison_is_paired_and_on_common_videos(protocol):
    rng = np.random.default_rng(1)
    worse = protocol.reference + rng.normal(size=(120, 6))
    better = 0.1 * protocol.reference + 0.9 * worse
    change = protocol.compare(better, worse)["mean_r"]
    own = protocol.score_preferred(worse)["mean_r"]
    assert change.low > 0 and change.high - change.low < (own.high - own.low) / 4

    partial = np.where(np.arange(120)[:, None] < 40, np.nan, worse)
    cadence = protocol.compare(partial, worse)["labels"]["cadence"]
    assert (cadence["n"], cadence["missing"], cadence["r"]) == (80, 40, Figure(0, 0, 0))


def test_a_method_that_lacks_a_label_gets_no_mean(protocol):
    score = protocol.score(np.where(np.arange(6) == 3, np.nan, protocol.reference))
    assert score["preferred"]["mean_r"] == score["view_averaged"]["mean_r"] == Figure(None)
    assert score["preferred"]["labels"]["step_width_mean"]["missing"] == 60


@quick
@given(st.integers(0, 10**6))
def test_anchors_equal_scipy_on_participant_means(seed):
    rng = np.random.default_rng(seed)
    clusters, scores = rng.integers(9, size=50), rng.integers(3, size=50)
    values = rng.normal(-0.3 * scores).round(1)
    counts = draw_counts(9, 1, seed)
    found = anchor_figures(values, scores, clusters, counts, -1)
    means = {
        (p, s): values[(clusters == p) & (scores == s)].mean()
        for p, s in set(zip(clusters, scores, strict=True))
    }
    changes = np.array([mean - means[p, s + 1] for (p, s), mean in means.items() if (p, s + 1) in means])
    points = np.array([(mean, s, p) for (p, s), mean in means.items()])
    drawn = points.repeat(counts[1, points[:, 2].astype(int)].astype(int), axis=0)
    assert found["spearman"].value == pytest.approx(stats.spearmanr(points[:, :2]).statistic)
    assert found["spearman"].low == pytest.approx(stats.spearmanr(drawn[:, :2]).statistic)
    assert (found["groups"], found["pairs"]) == (len(means), len(changes))
    assert found["expected_direction"].value == pytest.approx((changes > 0).mean())
    assert found["standardised_response_mean"].value == pytest.approx(changes.mean() / stats.tstd(changes))
