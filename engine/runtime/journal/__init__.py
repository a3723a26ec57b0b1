"""The effect function, and all that makes a run come out the same when it is replayed."""
