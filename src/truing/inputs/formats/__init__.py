"""Opening each kind of file or frame as a table of cells."""
