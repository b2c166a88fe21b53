"""Proximal Newton steps for any smooth loss."""
