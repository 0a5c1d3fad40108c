"""A dataset on disk: its format, its writer, its reader and `paracosm verify`."""
