"""The sweep file: its keys, its errors and the files that it names. No estimator is imported here."""
