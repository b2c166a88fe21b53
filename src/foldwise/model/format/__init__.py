"""The model file: its layout, its older versions, and reading and writing it."""
