"""A chart is a `Plot` of plain values. `svg` writes it for a page, and `figure` hands it to matplotlib.

Pages do not use matplotlib, which would add about two seconds to every fit: a hundred times what `svg` takes.
"""
