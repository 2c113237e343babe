"""Where each kind keeps its placement, and what people call its pods."""
