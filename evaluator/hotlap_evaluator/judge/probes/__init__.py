"""The judge's part of `hotlap problem check`: it tries a problem's own code, with no submission."""
