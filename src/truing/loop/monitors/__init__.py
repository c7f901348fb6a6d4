"""What each check watches: errors, cost, drift and reviewers."""
