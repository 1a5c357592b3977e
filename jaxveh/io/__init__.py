"""Files and units. The libraries for them load on first use."""
