"""Pictures and words. Nothing here computes a statistic."""
