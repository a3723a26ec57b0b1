"""An API's own OpenAPI or Swagger document, as operations that steps and models can call."""
