"""The steps from a table and a plan to training rows and sealed test rows. Nothing is fitted here."""
