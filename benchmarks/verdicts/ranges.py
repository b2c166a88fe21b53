"""How often 90% ranges hold within each level of the most important columns, in rows that were never seen.

A number with many values counts by its fifths, and so does a date.
"""

import numpy as np
import polars as pl

LEVEL, REQUIRED = 0.9, 0.8
COLUMNS, FEWEST_ROWS = 3, 200
MOST_VALUES, BANDS = 12, 5


def audit(study, rest):
    """For each level with enough rows: its name, whether enough of its ranges held, and the share that did.

    rest: a table with typed columns. A model of classes has no ranges.
    """
    if study.model.classes:
        return
    low, high = study.model.predict_interval(rest, LEVEL).T
    y = rest[study.summary()["target"]].to_numpy()
    held = (low <= y) & (y <= high)
    for column in study.importance["column"][:COLUMNS]:
        levels = pl.DataFrame({"level": levels_of(rest[column]), "held": held})
        shares = levels.group_by("level").agg(pl.len(), pl.mean("held")).sort("level")
        for level, _, share in shares.filter(pl.col("len") >= FEWEST_ROWS).iter_rows():
            yield f"{column} = {level}", share >= REQUIRED, share


def levels_of(column):
    if not (column.dtype.is_numeric() or column.dtype.is_temporal()) or column.n_unique() <= MOST_VALUES:
        return column.cast(pl.String)
    fifths = np.ceil(column.rank() / column.count() * BANDS)
    return "fifth " + fifths.cast(pl.Int8).cast(pl.String)
