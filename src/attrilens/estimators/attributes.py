"""Features to attributes, as a scikit-learn classifier."""

from typing import Any, Literal, Self

import numpy as np
from scipy.special import logit
from sklearn.base import BaseEstimator, MultiOutputMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from attrilens.core.attribute_model import LARGEST_LOGIT, probabilities_from
from attrilens.core.paper.fit import Selection
from attrilens.core.predictor import softmax
from attrilens.core.targets import Targets, row_weights
from attrilens.core.training import Settings, classify, fit_attributes
from attrilens.errors import InputError
from attrilens.estimators.inputs import check_features, check_weights
from attrilens.estimators.labels import check_codes, check_groups, check_labels
from attrilens.estimators.scoring import ScoredByPrecision


class AttributeClassifier(ScoredByPrecision, TransformerMixin, MultiOutputMixin, BaseEstimator):
    """Calibrated classifiers for many attributes at once, with every setting chosen by validation.

    Parameters
    ----------
    method : {"auto", "paper", "direct"}, default="auto"
        A kernel latent space with logistic heads; whitened SIMPLS with linear SVMs (section 2); or
        the paper's baseline of linear SVMs on the features.
    n_components : int or "auto", default="auto"
        The size of the latent space that the classifiers read.
    selection : {"split", "folds", "classes"}, default="split"
        How the paper's method chooses that size (section 3.1).

    Attributes
    ----------
    n_components_ : int
    class_names_ : ndarray of shape (c,)
        The `classes` that `fit` was given.
    thresholds_ : ndarray of shape (m,)
        The probability above which `predict` says yes, chosen on held-out rows.
    held_out_ : ndarray of shape (k, m)
        The probabilities of the training rows `held_out_rows_`, from fits without their groups.
    held_out_rows_ : ndarray of shape (k,)
        Every row with a label, or a sample of 30,000 of them.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> AttributeClassifier().fit(X, X[:, :2] > 0).predict([[2, -2, 0]]).tolist()
    [[True, False]]
    """

    def __init__(
        self,
        method: Literal["auto", "paper", "direct"] = "auto",
        n_components: int | Literal["auto"] = "auto",
        selection: Selection = "split",
    ) -> None:
        self.method = method
        self.n_components = n_components
        self.selection = selection

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None, groups: Any = None
    ) -> Self:
        """Fit to features X (n, d) and attributes y (n, m), from 0 to 1 with NaN or -1 for unknown.

        A y of shape (n,) is one attribute with named values. `classes` (n,) are learned too, for
        `predict_class`. Rows with one value of `groups` (n,) stay in one fold, as do copies.
        """
        settings = Settings(self.method, self.n_components, self.selection)
        rows = check_features(self, X, reset=True)
        n = len(rows)
        Y, self._labels = check_labels(y, n, fractions=True)
        self.classes_ = self._labels.classes
        weight = row_weights(check_weights(sample_weight, n), n)
        codes, names = check_codes(classes, n, "classes")
        together = check_groups(groups, n)
        targets = Targets(Y, codes, len(names), weight, together)
        one_of_many = self._labels.flat and Y.shape[1] > 1
        choices = np.array([(0, Y.shape[1])] * one_of_many, int).reshape(-1, 2)
        fit = fit_attributes(rows, targets, choices, settings)
        self._model, self.n_components_ = fit.model, fit.n_components
        self._head, self.class_names_ = classify(fit).head, names
        self.thresholds_ = fit.model.thresholds
        if self._labels.flat:  # scikit-learn expects the likeliest label
            self.thresholds_ = np.full(Y.shape[1], 0.5)
        self.held_out_, self.held_out_rows_ = fit.probabilities, fit.rows
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each attribute's probability, (n, m); for a 1-d y, each label's."""
        P = self._probabilities(X)
        return np.c_[1 - P, P] if self._labels.flat and len(self.classes_) == 2 else P

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log-odds less those of the threshold, (n, m): positive where `predict` is."""
        margins = logit(self._probabilities(X)).clip(-LARGEST_LOGIT, LARGEST_LOGIT) - logit(
            self.thresholds_
        )
        return self._labels.margins(margins)

    def predict(self, X: Any) -> np.ndarray:
        """Return 0 or 1 for each attribute, (n, m); for a 1-d y, each row's label."""
        margins = self.decision_function(X)
        return self._labels.decide(margins)

    def transform(self, X: Any) -> np.ndarray:
        """Return the latent scores that the attributes are read from."""
        check_is_fitted(self)
        return check_features(self, X, reset=False).stack(self._model.projection)

    def predict_class_proba(self, X: Any) -> np.ndarray:
        """Return the probability (n, c) of each of `class_names_`."""
        check_is_fitted(self)
        if self._head is None:
            raise InputError("To predict classes, give classes= to fit.")
        return check_features(self, X, reset=False).stack(self._class_probabilities)

    def predict_class(self, X: Any) -> np.ndarray:
        """Return each row's class, (n,)."""
        best = self.predict_class_proba(X).argmax(1)
        return np.asarray(self.class_names_[best])

    def _class_probabilities(self, X: np.ndarray) -> np.ndarray:
        assert self._head is not None
        evidence = self._model.logits(latent := self._model.projection(X), X)
        if not self._head.on_logits:
            evidence = probabilities_from(evidence, self._model.choices)
        return softmax(self._head(evidence - self._head.center, latent))

    def _probabilities(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return check_features(self, X, reset=False).stack(self._model)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.multi_label = True
        tags.transformer_tags.preserves_dtype = []
        return tags
