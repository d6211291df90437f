"""What users do, from submitting to running a competition. Routes only translate to these."""
