"""The offline jobs: a table in, a result out."""
