"""Reading and writing of users' files."""
