"""Text-to-music training as in the paper: a DiT over a frozen VAE's latents, told by a frozen text encoder."""
