"""Works out a pack's figures from its files, as an auditor would, with none of Truing's code.

A number in ``evidence.json`` or on the page that is not worked out here fails the check. So a new
figure needs its arithmetic here, and the pack needs the data for it. Only the reviewer measures,
names and stated values are let through. Quoted entries must be those of ``history.csv``.
"""
