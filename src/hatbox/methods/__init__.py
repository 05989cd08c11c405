"""One folder for each way of building an envelope."""
