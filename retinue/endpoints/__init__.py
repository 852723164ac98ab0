"""The HTTP API: public endpoints, those that need the token, and error responses."""
