"""Questions to a fitted mixture: how unusual a row is, what a column would be, and how sure the fit is."""
