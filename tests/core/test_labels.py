import pytest

from foldwise.core.errors import FoldwiseError
from foldwise.core.labels import class_code_notice, infer_task, merge_labels, positive_class


@pytest.mark.parametrize(
    ("values", "asked", "task"),
    [
        (["a", "b"], None, "binary"),
        (["Yes", "yes ", "no"], None, "binary"),
        (["a", "b", "c"], None, "multiclass"),
        (["1", "2", "3"], None, "multiclass"),
        ([1.0, 2.0], None, "binary"),
        ([1, 2, 3], None, "regression"),
        ([1, 2, 3], "classification", "multiclass"),
        ([0, 1], "regression", "regression"),
    ],
)
def test_task_follows_the_values(values, asked, task):
    assert infer_task(values, asked) == task


@pytest.mark.parametrize(
    ("values", "asked", "words"),
    [
        (["1", "n/a"], "regression", "'n/a'"),
        ([1, 2, 3], "binary", "more than two"),
        ([1], "regresion", "Did you"),
    ],
)
def test_impossible_task_is_refused(values, asked, words):
    with pytest.raises(FoldwiseError, match=words):
        infer_task(values, asked)


@pytest.mark.parametrize(
    ("labels", "counts", "named", "positive"),
    [
        (["No", "Yes"], [1, 9], None, 1),
        (["True", "False"], [9, 1], None, 0),
        ([0.0, 1.0], [1, 9], None, 1),
        ([-1, 1], [1, 9], None, 1),
        ([1, 2], [700, 300], None, 1),
        (["ham", "spam"], [9, 1], None, 1),
        (["F", "M"], [1, 9], None, 0),
        (["X", "Y"], [1, 9], None, 0),
        (["none", "no"], [9, 1], None, 0),
        (["ill", "well"], [9, 1], " ILL ", 0),
        ([1.0, 2.0], [9, 1], "1", 0),
    ],
)
def test_positive_class(labels, counts, named, positive):
    assert positive_class(labels, counts, named) == positive


def test_unknown_positive_class_suggests_the_near_one():
    with pytest.raises(FoldwiseError, match="Did you mean 'churned'"):
        positive_class(["churned", "stayed"], [1, 1], "churnd")


def test_spellings_merge_under_the_commonest():
    labels, number = merge_labels([" yes", "Yes", "NO"], [1, 5, 2])
    assert (labels, number.tolist()) == (["NO", "Yes"], [1, 1, 0])
    labels, number = merge_labels([10, 2.0, "2", 2**60, 2**60 + 1], [1, 5, 2, 1, 1])
    assert (labels[:2], number.tolist()) == (["2", "10"], [1, 0, 0, 2, 3])


def test_few_whole_values_may_be_class_codes():
    assert "--task multiclass" in class_code_notice("y", {10: 40, 20: 40, 30: 40})
    for counts in ({0.5: 40, 1: 40, 2: 40}, dict.fromkeys(range(11), 9), {1: 1, 5: 1, 9: 2}):
        assert class_code_notice("y", counts) is None
