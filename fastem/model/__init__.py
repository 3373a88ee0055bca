"""Parameters and moments as values, and the two halves of EM that turn one into the other."""
