"""One page of HTML about a world or a dataset."""
