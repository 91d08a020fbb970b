"""The former name of `Trainer`."""

from attrilens.labelling.trainer import Trainer

ResumingTrainer = Trainer
