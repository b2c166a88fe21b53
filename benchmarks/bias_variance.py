"""`fw.bias_variance`: its speed beside mlxtend's, and its variance against the known truth.

python -m benchmarks.bias_variance [speed] [truth] [limits]
"""

import sys

import numpy as np
from sklearn import linear_model
from sklearn.base import clone
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import foldwise as fw
from benchmarks.speed.timing import timed
from benchmarks.speed.workloads import gaussian

SHAPES = ((150, 12), (150, 50), (1000, 12), (1000, 50))
FRESH_TABLES, ESTIMATES, ROUNDS, TEST_ROWS = 150, 25, 30, 500


class World:
    """AR(1) columns of correlation 0.5. One in five of the first 50 matters; signal to noise is 3."""

    def __init__(self, n_rows, n_columns):
        self.n_rows, self.random = n_rows, np.random.default_rng([n_rows, n_columns])
        self.mixing = np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(*[range(n_columns)] * 2))).T
        coef = (
            self.random.normal(size=n_columns) * (np.arange(n_columns) % 5 == 0) * (np.arange(n_columns) < 50)
        )
        self.coef = coef / np.linalg.norm(self.mixing @ coef)
        self.test = self.draw(TEST_ROWS)[0]

    def draw(self, n_rows=None):
        X = self.random.normal(size=(n_rows or self.n_rows, len(self.coef))) @ self.mixing
        return X, X @ self.coef + self.random.normal(size=len(X)) / np.sqrt(3)

    def best_alpha(self, model):
        """The penalty that cross-validation typically chooses here."""
        return float(np.median([model().fit(*self.draw()).alpha_ for _ in range(9)]))

    def ratio(self, estimator):
        """The median of the estimates, each from one table, over the variance of fits to fresh tables."""
        fresh = [clone(estimator).fit(*self.draw()).predict(self.test) for _ in range(FRESH_TABLES)]
        found = [
            fw.bias_variance(estimator, *self.draw(), rounds=ROUNDS, seed=seed) for seed in range(ESTIMATES)
        ]
        return np.median([each.variance for each in found]) / np.var(fresh, axis=0, ddof=1).mean()


def speed():
    from mlxtend.evaluate import bias_variance_decomp

    X, y = gaussian(5000, 50, 1)
    train, test, grid = (X[:4000], y[:4000]), (X[4000:], y[4000:]), np.geomspace(1e-2, 1e3, 20)
    ridge = fw.Ridge(alpha=grid, standardize=False)
    fw.bias_variance(ridge, *test)
    ours, found = timed(lambda: fw.bias_variance(ridge, *train, X_test=test[0], y_test=test[1], rounds=200))
    theirs, peer = timed(
        lambda: [
            bias_variance_decomp(
                linear_model.Ridge(alpha), *train, *test, "mse", num_rounds=200, random_seed=0
            )
            for alpha in grid
        ]
    )
    agreement = found.variance / np.array(peer)[:, 2]
    print("20 ridge penalties x 200 rounds; 4,000 training and 1,000 test rows of 50 columns; CPU time")
    print(f"foldwise {ours:.3f} s, mlxtend {theirs:.1f} s: {theirs / ours:.0f}x")
    print(f"foldwise's variance is {agreement.min():.2f} to {agreement.max():.2f} of mlxtend's\n")


def table(models, shapes):
    print(f"| Estimate / truth | {' | '.join(f'{n:,} x {p}' for n, p in shapes)} |")
    print("|---" * (len(shapes) + 1) + "|")
    for name, make in models.items():
        worlds = (World(*shape) for shape in shapes)
        print(f"| {name} | {' | '.join(f'{world.ratio(make(world)):.2f}' for world in worlds)} |", flush=True)
    print()


def truth():
    models = {
        "`fw.Ridge`": lambda world: fw.Ridge(world.best_alpha(fw.Ridge)),
        "`fw.Lasso`": lambda world: fw.Lasso(world.best_alpha(fw.Lasso)),
        "scikit-learn's `Ridge`": lambda world: linear_model.Ridge(world.best_alpha(fw.Ridge)),
        "scikit-learn's `Lasso`": lambda world: linear_model.Lasso(world.best_alpha(fw.Lasso)),
        "depth-3 tree": lambda _: DecisionTreeRegressor(max_depth=3, random_state=0),
        "5 nearest neighbours": lambda _: KNeighborsRegressor(5),
    }
    table(models, SHAPES)


def limits():
    """Where the estimate is less sure."""
    models = {
        "lasso, a fifth of the best penalty": lambda world: fw.Lasso(world.best_alpha(fw.Lasso) / 5),
        "lasso, the best penalty": lambda world: fw.Lasso(world.best_alpha(fw.Lasso)),
        "lasso, 3 times the best penalty": lambda world: fw.Lasso(world.best_alpha(fw.Lasso) * 3),
        "least squares": lambda _: fw.Ridge(0),
        "ridge that tunes itself": lambda _: linear_model.RidgeCV(np.geomspace(0.1, 1e3, 9)),
        "1 nearest neighbour": lambda _: KNeighborsRegressor(1),
    }
    table(models, ((150, 12), (100, 50), (60, 200)))


if __name__ == "__main__":
    with threadpool_limits(1):
        for part in sys.argv[1:] or ["speed", "truth"]:
            {"speed": speed, "truth": truth, "limits": limits}[part]()
