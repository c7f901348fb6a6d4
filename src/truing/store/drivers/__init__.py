"""All that differs between SQLite and PostgreSQL.

On both, write transactions take turns: one runs at a time across all processes. So ids rise in the
order of commits, a cursor over them never skips, and what a writer has read stays true until it
commits. Committing many calls together is what makes that fast.
"""
