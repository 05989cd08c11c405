"""A radial hat over a sum of functions of linear forms, from its Taylor expansion."""
