"""The training loop that every baseline shares. A model joins it through a `Task`."""
