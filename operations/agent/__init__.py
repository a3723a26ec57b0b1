"""The step `agent`: a model that calls operations until it can answer."""
