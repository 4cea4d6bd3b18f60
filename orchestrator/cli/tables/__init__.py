"""Read users' tables, as people and spreadsheets save them, without guessing where a file is ambiguous.

A table passes through four modules: `formats` finds its header and cells, `cells` cleans its names and rows,
`columns` converts each column, and `features` chooses the columns that a model learns from. `ids` recognises
ids, `guards` finds the rows that folds must keep apart, and `conventions` carries how the training table was
written over to the tables to predict from. `formats` reads through `delimited`, `workbook` and `raw`.
"""
