"""The local page where graders inspect, correct and sign off."""
