"""Fields, crops and normalisation, the same for training and analysis."""
