"""Whether the adversary keeps timbre out of the structure encoder."""

from collections.abc import Iterator

from timbrify_training.instrument.scorecard.bench import Bench
from timbrify_training.instrument.scorecard.row import Row


def leakage_rows(bench: Bench) -> Iterator[Row]:
    from timbrify_training.instrument.leakage import timbre_leakage  # The codec's rows run without torch.

    models = {"with": bench.model_folder} | ({"without": bench.ablation_folder} if bench.ablation_folder else {})
    for way, folder in models.items():
        shares = timbre_leakage(folder, bench.corpus)
        label = f"Timbre variance that a fresh predictor recovers from structure, {way} the adversary"
        yield Row(label, 100 * shares["explained"], "%", note=f"shuffled control {100 * shares['shuffled']:.1f}%")
