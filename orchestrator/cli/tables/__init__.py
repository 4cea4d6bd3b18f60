"""Tables as people save them: `files` gives cells, `columns` their kinds, `features` what models take."""
