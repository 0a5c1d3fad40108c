"""`paracosm export`: datasets in other tools' formats."""
