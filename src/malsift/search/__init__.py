"""One driver, and the methods that propose candidates to it."""
