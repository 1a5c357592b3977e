"""Tables of measurements, with one reader for each format. It knows nothing of vehicles."""
