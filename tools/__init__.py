"""The scripts that build the book. They are not installed with the package."""
