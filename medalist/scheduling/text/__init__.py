"""Pretrained text models in the default run: frozen embeddings first, then fine-tuning, as far as the time allows."""
