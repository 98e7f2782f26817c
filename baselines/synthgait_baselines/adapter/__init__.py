"""A small temporal network that refines what a frozen mesh-recovery method gives."""
