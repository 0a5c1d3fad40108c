"""Users' own data: a universe as a folder of CSV, JSON Lines or Parquet tables. See docs/guides/data.md."""
