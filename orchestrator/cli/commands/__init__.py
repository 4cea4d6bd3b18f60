"""The commands and their options. Each imports what is slow inside its own body."""
