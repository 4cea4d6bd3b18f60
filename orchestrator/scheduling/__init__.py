"""Deciding what to fit next, and what the results so far mean.

A `Plan` describes a search. Its `Search` proposes candidates and judges them, and its `TaskQueue` turns them
into tasks. The `Scheduler` takes batches from the queues of all searches, and brings the results back.
"""
