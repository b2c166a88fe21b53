"""Say what drives the choice: importance, effects, and coefficients with intervals."""
