import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import foldwise as fw

pytestmark = pytest.mark.filterwarnings("error")

ILL = ["ill", "ill", "well", "well"]
CHANCE = [0.9, 0.8, 0.2, 0.1]
MATRIX = np.array([[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.1, 0.2, 0.7]])


def test_every_metric_uses_the_one_positive_class():
    ill = fw.score(ILL, score=CHANCE, positive=" Ill")
    assert (ill["auc"].value, ill.positive, ill.task) == (1, "ill", "binary")
    two = fw.score([2, 2, 1, 1], score=CHANCE, predicted=[2, 1, 1, 1], positive=2)
    assert [two[name].value for name in ("auc", "average_precision", "recall")] == [1, 1, 0.5]
    assert two.summary()["confusion"] == [[2, 0], [1, 1]]


def test_a_guessed_positive_class_is_named_and_never_follows_the_scores():
    guessed = fw.score(ILL, score=CHANCE)
    assert (guessed.positive, guessed["auc"].value) == ("well", 0)
    assert "If the scores are for 'ill'" in guessed.notices[-1]


@pytest.mark.parametrize("unit", [1, 1e-12, 1e-300, 1e300])
@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 0, 3, 1]])
def test_ties_count_half_at_any_scale(unit, order):
    truth, score = np.array([0, 0, 1, 1]), np.array([1.0, 2, 2, 3]) * unit
    assert fw.score(truth[order], score=score[order])["auc"].value == 0.875


@pytest.mark.parametrize("scale", [None, "log-odds"])
def test_large_log_odds_still_rank(scale):
    assert fw.score([0, 0, 1, 1], score=[40, 41, 42, 43], scale=scale)["auc"].value == 1


def test_a_ranking_gives_decisions_only_with_a_threshold():
    ranked = fw.score([0, 0, 1, 1], score=[40, 41, 42, 43])
    defined = {name for name, each in ranked.items() if each.value is not None}
    assert defined == {"auc", "average-precision", "gini", "ks"}
    assert fw.score([0, 0, 1, 1], score=[40, 41, 42, 43], threshold=42)["accuracy"].value == 1
    assert fw.score([0, 0, 1, 1], score=[-2, 1, 2, 3])["accuracy"].value == 0.75


def test_zero_division():
    assert fw.score([1, 1, 0, 0], predicted=[0, 0, 1, 1])["f1"].value == 0
    silent = fw.score([1, 1, 0, 0], predicted=[0, 0, 0, 0])
    assert [silent[name].value for name in ("precision", "recall", "f1", "auc")] == [None, 0, 0, None]
    nothing = fw.score([0, 0, 0], predicted=[0, 0, 0])
    assert (nothing["f1"].value, nothing["accuracy"].value, nothing.positive) == (None, 1, "1")
    assert json.loads(json.dumps(nothing.summary(), allow_nan=False))["metrics"]["f1"]["reason"]


def test_f_beta_and_the_accuracy_trap():
    scores = fw.score([1] * 30 + [0] * 70, predicted=[1] * 9 + [0] * 21 + [1] + [0] * 69)
    assert [scores[name].value for name in ("f1", "f0.5", "f2")] == pytest.approx([0.45, 9 / 14, 9 / 26])
    always_no = fw.score([1] + [0] * 99, predicted=[0] * 100)
    assert always_no["accuracy"].value == always_no.card.baseline["accuracy"].value == pytest.approx(0.99)


def test_constant_probability_has_no_skill():
    assert fw.score([0] * 9 + [1], score=[0.1] * 10)["auc"].value == 0.5
    assert fw.score([0] * 9 + [1], score=[[0.9, 0.1]] * 10)["auc"].value == 0.5


def test_a_sure_mistake_has_a_finite_log_loss():
    assert fw.score([1, 0], score=[0.0, 0.0])["log-loss"].value == pytest.approx(
        -np.log(np.finfo(float).eps) / 2
    )


@pytest.mark.parametrize(
    ("truth", "options"),
    [
        (["a", "b", "c"], {"score": MATRIX}),
        ([2, 10, 11], {"score": MATRIX.tolist()}),
        (["10", "2", "3"], {"score": MATRIX}),
        (["c", "a", "b"], {"score": MATRIX, "classes": ["c", "a", "b"]}),
        (["c", "a", "b"], {"score": pd.DataFrame(MATRIX, columns=["c", "a", "b"])}),
        ([1, 2, 3], {"score": pd.DataFrame(MATRIX)}),
        (["c", "a", "b"], {"score": pl.DataFrame(MATRIX, [f"probability_{c}" for c in "cab"], orient="row")}),
        (["a", "b", "c"], {"score": np.log(MATRIX) + 5, "scale": "log-odds"}),
    ],
)
def test_score_columns_find_their_classes(truth, options):
    scores = fw.score(truth, **options)
    assert (scores.task, scores["accuracy"].value, scores["auc"].value) == ("multiclass", 1, 1)
    assert scores["log-loss"].value == pytest.approx(-np.log(np.diag(MATRIX)).mean())


def test_two_columns_follow_the_sorted_labels_whichever_is_positive():
    pairs = np.column_stack([CHANCE, 1 - np.array(CHANCE)])
    assert [fw.score(ILL, score=pairs, positive=label)["auc"].value for label in ("ill", "well")] == [1, 1]


def test_a_class_absent_from_the_truth_keeps_its_column():
    scores = fw.score(["a", "b"], score=MATRIX[:2], classes=["a", "b", "c"])
    assert scores.card.per_class["c"]["recall"].value is None
    assert (scores["recall"].value, scores["recall"].reason) == (1, "over the 2 of 3 classes that define it")


@pytest.mark.parametrize(
    "holder", [list, tuple, np.array, pd.Series, pl.Series, pd.Categorical, pd.DataFrame]
)
def test_any_holder_gives_the_same_answer(holder):
    assert fw.score(holder(ILL), score=holder(CHANCE), positive="ill") == fw.score(
        ILL, score=CHANCE, positive="ill"
    )


def test_spellings_of_a_label_are_one():
    assert fw.score(["Yes", " yes", "NO"], predicted=["YES", "Yes ", "no"])["accuracy"].value == 1
    assert fw.score([1, 0, 1], predicted=[1.0, 0.0, 1.0])["accuracy"].value == 1
    assert fw.score([True, False], predicted=["1", "0"]).positive == "True"


def test_indexes_are_aligned_or_refused():
    truth = pd.Series([2.0, 4, 6, 8], list("abcd"))
    with pytest.warns(fw.FoldwiseWarning, match="was reordered"):
        assert fw.score(truth, predicted=truth[::-1])["mse"].value == 0
    with pytest.raises(fw.FoldwiseError, match="different indexes"):
        fw.score(truth, predicted=truth.reset_index(drop=True))


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, " "])
def test_rows_with_no_truth_are_left_out(gap):
    scores = fw.score([gap, *ILL], score=[np.nan, *CHANCE], positive="ill")
    assert (scores["auc"].value, scores.notices) == (1, ("Left out 1 row with no truth.",))


def test_numbers_are_regression_unless_said_otherwise():
    numbers = fw.score([1, 2, 3], predicted=[1, 2, 2])
    assert numbers["mse"].value == pytest.approx(1 / 3)
    assert "multiclass" in numbers.notices[0]
    assert fw.score([1, 2, 3], predicted=[1, 2, 2], task="multiclass")["accuracy"].value == pytest.approx(
        2 / 3
    )
    assert fw.score([1.5], predicted=[2.0])["mae"].value == 0.5
    assert fw.score([5.0, 5.0], predicted=[4.0, 7.0])["r2"].reason == "the target does not vary"


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_regression_follows_its_units(unit):
    truth, predicted = np.random.default_rng(0).normal(size=(2, 30))
    plain, scaled = fw.score(truth, predicted=predicted), fw.score(truth * unit, predicted=predicted * unit)
    assert scaled["rmse"].high / unit == pytest.approx(plain["rmse"].high)
    assert scaled["r2"].low == pytest.approx(plain["r2"].low)


@pytest.mark.parametrize(
    ("truth", "options", "words"),
    [
        (ILL, {}, "nothing to score"),
        ([], {"predicted": []}, "holds no value"),
        (None, {"predicted": [1]}, "not a column"),
        (ILL, {"score": CHANCE[:3]}, "4 rows but score has 3"),
        ([None, 0, 1], {"score": [0.1, 0.2, np.nan]}, "score is missing in row 3"),
        (ILL, {"score": [0.1, "high", 0.3, 0.4]}, "'high', not a number, in row 2"),
        (ILL, {"predicted": ["ill", None, "ill", "ill"]}, "predicted is missing in row 2"),
        ([1.0, 2, 3], {"predicted": [1, np.inf, 3]}, "infinite in row 2"),
        ([1.0, 2, 3], {"predicted": [1, "x", 3]}, "'x', not a number, in row 2"),
        (ILL, {"predicted": [1, 1, 0, 0]}, "match none"),
        (ILL, {"score": CHANCE, "positive": "il"}, "Did you mean 'ill'"),
        (ILL, {"score": CHANCE, "threshold": 50}, "Give 0 to 1"),
        (ILL, {"score": [1, 2, 3, 4], "scale": "probability"}, "row 2"),
        (ILL, {"score": CHANCE, "weight": [1, -1, 1, 1]}, "weight is -1 in row 2"),
        (ILL, {"score": CHANCE, "weight": [0, 0, 0, 0]}, "above zero"),
        (ILL, {"score": CHANCE, "beta": 0}, "beta is 0"),
        (ILL, {"score": np.ones((4, 3))}, "3 columns"),
        (["a", "b", "c"], {"score": [0.1, 0.2, 0.3]}, "one column for each class"),
        (["a", "b", "c"], {"score": MATRIX, "positive": "a"}, "needs two classes"),
    ],
)
def test_bad_input_is_named(truth, options, words):
    with pytest.raises(fw.FoldwiseError, match=words):
        fw.score(truth, **options)


def test_scores_are_a_read_only_mapping():
    scores = fw.score(ILL, score=CHANCE, positive="ill")
    assert "rmse" not in scores
    assert dict(scores) == scores.card.metrics
    assert "auc" in repr(scores)
    with pytest.raises(TypeError):
        scores["auc"] = None


def test_errors_too_large_to_square_are_undefined():
    summary = fw.score([1e200, 2, 3], predicted=[1, 2, 3]).summary()
    assert "too large" in json.loads(json.dumps(summary, allow_nan=False))["metrics"]["mse"]["reason"]


@pytest.mark.parametrize("pattern", ["prob_{}", ".pred_{}", "p_{}", "P({})", "{}_chance", "Pr(y = {})"])
@pytest.mark.parametrize("labels", [["fox", "dog", "cat"], [3, 10, 2], ["cow", "cat", "c d"]])
def test_score_columns_are_matched_to_classes_by_name(pattern, labels):
    names = [pattern.format(label).replace("c d", "c.d") for label in labels]
    scores = fw.score(labels, score=pl.DataFrame(MATRIX, names, orient="row"))
    assert (scores["accuracy"].value, scores.notices) == (1, ())


def test_score_columns_that_go_by_position_say_so_or_are_refused():
    by_position = fw.score(["cat", "dog", "fox"], score=pd.DataFrame(MATRIX, columns=["x", "y", "z"]))
    assert "sorted labels" in by_position.notices[0]
    with pytest.raises(fw.FoldwiseError, match="not every class"):
        fw.score(["fox", "dog", "cat"], score=pd.DataFrame(MATRIX, columns=["p_fox", "p_dgo", "p_cat"]))


@pytest.mark.parametrize("name", ["probability_ill", "prob_ill", ".pred_ill", "p_ill", "P(ill)", "ill"])
@pytest.mark.parametrize("positive", [None, "ill", "well"])
def test_a_lone_score_column_names_its_class(name, positive):
    scores = fw.score(ILL, score=pd.Series(CHANCE, name=name), positive=positive)
    assert (scores.positive, scores["auc"].value) == (positive or "ill", 1)
    assert scores["brier"].value == pytest.approx(0.025)


def test_a_numbered_score_column_names_no_class():
    assert fw.score([1, 1, 0, 0], score=pd.Series(CHANCE, name="score_0"), positive=1)["auc"].value == 1


@pytest.mark.parametrize("rows", [5, 120])
@pytest.mark.parametrize("as_text", [False, True])
def test_numbers_held_as_text_are_numbers(rows, as_text):
    truth = np.random.default_rng(0).normal(size=rows).round(2)
    predicted = (truth + 0.01).round(2)
    scores = fw.score(truth.astype(str), predicted=predicted.astype(str) if as_text else predicted)
    assert scores["mae"].value == pytest.approx(0.01)
    with pytest.raises(fw.FoldwiseError, match="'lost', not a number, in row 1"):
        fw.score(["lost", *truth[1:].astype(str)], predicted=predicted)


@pytest.mark.parametrize("labels", [["1", "2", "3"], ["0.5", "1.5", "2.5"], list(map(str, range(30)))])
def test_codes_held_as_text_stay_classes(labels):
    assert fw.score(labels, predicted=labels[::-1]).task == "multiclass"
