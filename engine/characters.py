"""Characters that look alike, and so count as the same."""

PLAIN = str.maketrans("\u2010\u2011\u2012\u2013\u2212\u2018\u2019\u201c\u201d\u00a0\u202f", "-----''\"\"  ")
