"""TaVIG at the paper's scale: a waveform VAE, CLAP, and a DiT over a performance's piano roll."""

KIND = "tavig"
FILE_NAME = "tavig.safetensors"
CLAP_FOLDER = "clap"
