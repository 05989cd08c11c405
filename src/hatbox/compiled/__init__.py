"""Single draws for Numba code, from the same tables. Importing a module of this loads Numba."""
