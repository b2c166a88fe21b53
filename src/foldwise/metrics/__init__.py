"""Every metric of some predictions, with its interval, its baseline and its curves."""
