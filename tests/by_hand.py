"""Read a table of points as a person would, with no part of foldwise."""

import numpy as np


def band_of(table, column, cell):
    bands = table.filter(column=column)["band"].to_list()
    if cell is None and "(missing)" in bands:
        return "(missing)"
    if spelled := {str(cell), f"'{cell}"}.intersection(bands):
        return spelled.pop()
    if "(other)" in bands:
        return "(other)"
    return next(band for band in bands if cell <= float(band[1:-1].split(",")[1]))


def added_up(table, rows, kind):
    """(rows, 1 + columns) the base, and then each column's entry for the row."""
    entries = {(line["column"], line["band"]): line[kind] for line in table.to_dicts()}
    columns = set(table["column"]) - {"(base)", "(limit)"}
    return np.array(
        [
            [table[kind][0], *(entries[name, band_of(table, name, row[name])] for name in columns)]
            for row in rows.to_dicts()
        ]
    )
