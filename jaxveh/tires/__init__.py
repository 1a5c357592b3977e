"""Force laws of tires, and rolling resistance."""
