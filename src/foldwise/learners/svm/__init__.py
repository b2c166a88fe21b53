"""The linear support vector machine over a grid of C and over splits."""
