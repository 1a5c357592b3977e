"""Many vehicles at once: in chunks, on every core or device."""
