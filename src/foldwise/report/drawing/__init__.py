"""A chart is a `Plot` of plain values. `svg` writes it for a page, and `figure` hands it to matplotlib.

Pages do not use matplotlib, which takes longer to draw a report than most tables take to fit.
"""
