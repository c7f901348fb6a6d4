"""Replacing a table by a fresh copy, its spare, while it is in use.

Triggers keep the spare up to date while `store.traces` fills it in short steps. The two then
change places, and the old rows are discarded. There is a module for each database, and both have
the same functions. A migration that alters such a table must alter any spare of it too.
"""
