"""Plain types that every other layer shares. They need NumPy alone."""
