"""Passes that rewrite a graph into an equal one, or take it apart."""
