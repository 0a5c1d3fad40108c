"""What generation works out about a world by reading its typed tree."""
