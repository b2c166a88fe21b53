"""What every kind of term must do."""

import json
import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from databases import on_sqlite
from handmade import handmade, line, member
from term_cases import CASES, INPUTS, TRAINING, new_rows

from foldwise.core.errors import FoldwiseError
from foldwise.data.variables import Inputs, Values
from foldwise.model.format.conversion import restored_term, stored_term
from foldwise.model.terms import TERMS
from foldwise.model.terms.indicators import Indicators
from foldwise.model.terms.product import Factor, Product
from foldwise.model.terms.trees import Tree
from foldwise.study.explain.association import places_of

ROWS = new_rows()
VALUES = INPUTS.values(ROWS)


@pytest.fixture(params=[term for terms in CASES.values() for term in terms], ids=lambda term: term.kind)
def term(request):
    return request.param


@pytest.fixture
def coef(term):
    return np.random.default_rng(0).normal(size=(term.width, 3))


def test_every_kind_has_examples():
    assert {kind: {type(term) for term in terms} for kind, terms in CASES.items()} == {
        kind: {each} for kind, each in TERMS.items()
    }


def test_its_parts_agree_on_its_width(term):
    assert term.matrix(VALUES).shape == (len(VALUES), term.width)
    assert len(set(term.names(INPUTS))) == len(set(term.keys(INPUTS))) == len(term.shifts()) == term.width


def test_its_score_is_its_matrix_times_the_coefficients(term, coef):
    score = term.score(VALUES, coef)
    assert np.isfinite(score).all() and score.std() > 0
    np.testing.assert_allclose(score, term.matrix(VALUES) @ coef, atol=1e-12)


@pytest.mark.parametrize("weight", [None, np.arange(len(VALUES)) % 4.0])
def test_its_sds_are_those_of_its_matrix(term, weight):
    expected = np.sqrt(np.atleast_2d(np.cov(term.matrix(VALUES).T, aweights=weight, ddof=0)).diagonal())
    np.testing.assert_allclose(term.sds(VALUES, weight), expected, atol=1e-12)


def test_a_row_scores_the_same_in_any_company(term, coef):
    alone = [term.score(VALUES.take(slice(row, row + 1)), coef) for row in range(20)]
    np.testing.assert_array_equal(np.vstack(alone), term.score(VALUES, coef)[:20])
    assert term.score(VALUES.take(slice(0)), coef).shape == (0, 3)


def test_it_reads_only_the_columns_that_it_names(term, coef):
    others = set(ROWS.columns) - set(term.columns(INPUTS))
    np.testing.assert_array_equal(term.score(INPUTS.values(ROWS, others), coef), term.score(VALUES, coef))


def test_its_shares_add_up_to_its_score(term, coef):
    columns, shares = zip(*term.shares(VALUES, coef, INPUTS), strict=True)
    assert set(columns) == set(term.columns(INPUTS))
    np.testing.assert_allclose(sum(shares), term.score(VALUES, coef), atol=1e-12)


def test_its_dependence_is_its_mean_score_with_a_variable_set(term, coef):
    for variable in set(term.variables(INPUTS)) - set(INPUTS.texts):
        name, is_category = variable.column, variable.levels is not None
        place = is_category, (INPUTS.categories if is_category else INPUTS.numbers).index(variable)
        cells = ROWS[name].unique(maintain_order=True)
        tables = [INPUTS.values(ROWS.with_columns(cells[[at] * len(ROWS)])) for at in range(len(cells))]
        points = np.array([(each.codes if is_category else each.numbers)[0, place[1]] for each in tables])
        expected = [term.score(each, coef).mean(axis=0) for each in tables]
        np.testing.assert_allclose(term.dependence(VALUES, coef, place, points), expected, atol=1e-12)


def test_it_rescores_rows_in_which_some_variables_changed(term, coef):
    rescore = term.rescorer(VALUES, coef, term.score(VALUES, coef))
    names = [each.column for each in term.variables(INPUTS) if each not in INPUTS.texts]
    for changed in [[name] for name in names] + [names] * bool(names):
        values = INPUTS.values(ROWS.with_columns(pl.col(changed).reverse()))
        places = [place for name in changed for place in places_of(INPUTS, name)]
        np.testing.assert_allclose(rescore(values, places), term.score(values, coef), atol=1e-12)


@pytest.mark.parametrize("dense", CASES["trees"])
def test_tables_that_leave_out_trees_change_nothing(monkeypatch, dense):
    coef = np.random.default_rng(0).normal(size=(dense.width, 2))
    expected = dense.score(VALUES, coef)
    monkeypatch.setattr("foldwise.model.terms.trees.FEW_TREES", 100)
    sparse = replace(dense)
    np.testing.assert_array_equal(sparse.score(VALUES, coef), expected)
    assert sparse._is_sparse and not dense._is_sparse
    test_its_dependence_is_its_mean_score_with_a_variable_set(sparse, coef)
    test_it_rescores_rows_in_which_some_variables_changed(sparse, coef)


def test_a_tree_by_hand():
    """Its mean is 47/8. The two leaves on the left average 1.5, and those on the right 44/6."""
    term = CASES["trees"][0]
    rows = {
        "x": [1.0, None, 1.5, 9.0],
        "z": [0.0, 0.0, 2.0, None],
        "kind": [None, "new", "a", "a"],
        "side": "left",
    }
    values = INPUTS.values(pl.DataFrame(rows))
    np.testing.assert_allclose(term.matrix(values)[:, 0] + 47 / 8, [1, 2, 4, 8])
    shares = {column: share[:, 0] for column, share in term.shares(values, np.ones((1, 1)), INPUTS)}
    np.testing.assert_allclose(shares["x"] + 47 / 8, [1.5, 1.5, 44 / 6, 44 / 6])
    np.testing.assert_allclose(shares["kind"], [-0.5, 0.5, 0, 0])


@pytest.mark.parametrize(
    "fault",
    [
        {"turns": (0, 0)},
        {"turns": (1, 2)},
        {"turns": (0,)},
        {"lefts": (1.0,)},
        {"variables": (0, -1)},
        {"lefts": (1.0, ())},
    ],
)
def test_splits_that_make_no_tree_are_refused(fault):
    tree = Tree(0, (1.0, 2.0, 3.0), (1, 1, 1), (1, 0), (0, 0), (1.0, 2.0), (False, False))
    with pytest.raises(ValueError, match="a split between each two leaves"):
        replace(tree, **fault)


def test_it_survives_storage(term):
    assert restored_term(json.loads(json.dumps(stored_term(term), allow_nan=False)), INPUTS) == term
    assert pickle.loads(pickle.dumps(term)) == term
    with pytest.raises((LookupError, ValueError)):
        restored_term(stored_term(term), Inputs((), ()))


def test_its_sql_gives_its_score(term, coef):
    model = handmade(TRAINING, member([term], coef[:, 0], 0), inputs=INPUTS)
    if term.kind == "words":
        with pytest.raises(FoldwiseError, match="'note'"):
            model.to_sql("data")
        return
    sql = model.to_sql("data")
    np.testing.assert_allclose(on_sqlite(sql, ROWS)["prediction"], term.score(VALUES, coef)[:, 0], atol=1e-12)


def test_a_held_factor_stops_at_its_range_and_a_gap_counts_as_the_mean():
    values = Values(np.array([[-5.0], [4.0], [1e9], [np.nan]]), np.zeros((4, 0), int))
    assert line(0, 2.0, (1.0, 9.0)).matrix(values)[:, 0].tolist() == [-1, 2, 7, 0]
    assert Product((Factor("root", 0, 2.0, (1.0, 9.0)),)).matrix(values)[:, 0].tolist() == [-1, 0, 1, 0]


def test_indicators_are_centred_and_an_unseen_level_is_neutral():
    values = Values(np.zeros((5, 0)), np.array([[0], [1], [2], [3], [-1]]))
    matrix = Indicators(0, (0, 1), (0.5, 0.25), unseen=(3,)).matrix(values)
    assert matrix.tolist() == [[0.5, -0.25], [-0.5, 0.75], [-0.5, -0.25], [0, 0], [0, 0]]
