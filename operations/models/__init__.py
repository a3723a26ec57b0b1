"""Language models: their connection types, the providers' formats, and the embedded model."""
