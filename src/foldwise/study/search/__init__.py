"""Cross-validate every family of models, and choose one."""
