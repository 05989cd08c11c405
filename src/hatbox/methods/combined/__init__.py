"""Envelopes made of others: a product over groups of axes, or a mixture of terms."""
