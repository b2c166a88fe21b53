"""Cross-validation time beside the fastest peers, at equal or better accuracy."""
