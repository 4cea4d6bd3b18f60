"""Sweep files, from YAML to data sets and searches.

`schema` and `loading` check a file without importing scikit-learn or anything that the file names. `objects`,
`datasets` and `searches` then build what it describes.
"""
