"""Turn what the user gave into a log-density with a domain."""
