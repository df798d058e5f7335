"""The sections about the trials and the submission."""
