"""The machines that judge, and the hardware types that they bring."""
