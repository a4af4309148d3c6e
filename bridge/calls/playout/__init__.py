"""Audio on its way to a phone: paced, marked and accounted for."""
