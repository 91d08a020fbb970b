"""Pictures to features: decoding, backbones and the feature cache."""
