"""Simulations with known truth: do the numbers of `fw.fit` come true?"""
