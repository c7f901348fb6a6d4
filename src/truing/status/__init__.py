"""Where each question stands: one set of figures for the terminal, the dashboard and the pack."""
