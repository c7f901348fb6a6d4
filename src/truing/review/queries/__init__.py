"""All of the review's SQL, as typed functions, in one module for each group of tables."""
