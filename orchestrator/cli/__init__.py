"""The command line, and the tables and sweep files that it reads."""
