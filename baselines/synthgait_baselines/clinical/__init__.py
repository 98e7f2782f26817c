"""The two analyses of PD4T: severity from a frozen encoder, and gait estimates against the clinical score."""
