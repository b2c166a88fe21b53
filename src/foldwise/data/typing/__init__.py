"""From cells to typed columns: gather evidence, settle on a rule for each column, and convert."""
