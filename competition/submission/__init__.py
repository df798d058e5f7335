"""Writing predictions in the format that the host asks for."""
