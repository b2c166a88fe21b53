"""Cross-validate every learner's models, and choose one."""
