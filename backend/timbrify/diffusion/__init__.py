"""What both models share: the flow path, the sampler, the transformer parts and the weights file."""
