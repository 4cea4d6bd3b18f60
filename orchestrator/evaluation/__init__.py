"""Fitting and scoring on one worker, with shared work done once.

A `worker.Worker` is given batches of tasks (`job`), and passes each task to its `evaluator.Evaluator`. That
splits the candidates into pipeline `steps`, and fits those on the rows of one fold (`folds`), through the
`cache` and any `shortcuts`. The `recorder` has each model scored (`scoring`), and makes its `FoldResult`.
"""
