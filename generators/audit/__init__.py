"""`paracosm audit`: overlap between datasets, or with a corpus."""
