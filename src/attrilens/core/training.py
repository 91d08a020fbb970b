"""Fit an `AttributeModel` or a whole `Predictor`, by any method."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from scipy.sparse import eye_array

from attrilens.core.attribute_model import AttributeModel, probabilities_from
from attrilens.core.blocks.rows import Rows
from attrilens.core.copies.grouping import Copies, group_copies
from attrilens.core.copies.index import NearCopyIndex
from attrilens.core.corrections import CorrectionRule
from attrilens.core.folds import assign_folds
from attrilens.core.heads.attributes import choose_thresholds
from attrilens.core.heads.boosts import choose_boosts
from attrilens.core.heads.calibration import calibrated_heads, heads_of_grades, smoothed_rates
from attrilens.core.heads.classes import ClassHeadFit, fit_class_head, fit_paper_head
from attrilens.core.heads.grades import lacks_order
from attrilens.core.heads.guesses import with_guesses
from attrilens.core.heads.recalibration import head_weights
from attrilens.core.kernel.colour import with_colour
from attrilens.core.kernel.fit import KernelSettings, choose_kernel, fit_latent, usual_kernel
from attrilens.core.kernel.prior import TeacherScores, fit_student, trusted_prior
from attrilens.core.kernel.prototypes import MOST_KERNEL_CLASSES, fit_prototypes
from attrilens.core.new_classes.fit import fit_matcher
from attrilens.core.new_classes.matching import Matcher
from attrilens.core.paper.fit import Selection, fit_direct, fit_paper
from attrilens.core.predictor import ClassHead, Predictor
from attrilens.core.progress import Progress, silent
from attrilens.core.projection import KernelProjection, LinearProjection
from attrilens.core.targets import (
    Targets,
    class_means,
    labelled_rows,
    varying,
    yes_or_no,
)
from attrilens.errors import InputError

HEAD_ROWS = 30_000
SHARED_COMPONENTS = 64
MATCHER_ROWS = 6000
ACROSS_CLASS_ROWS = 3000


@dataclass(frozen=True)
class Settings:
    """How to fit. What is left at "auto" or None is chosen on held-out rows, and a fit returns
    its settings with those choices made, so that a refit can skip the search.

    `selection` is how the paper's method chooses `n_components`; `kernel` is the default method's.
    It learns the runs of columns in `grades` as such, if held-out rows show a gain from that.
    """

    method: Literal["auto", "paper", "direct"] = "auto"
    n_components: int | Literal["auto"] = "auto"
    selection: Selection = "split"
    kernel: KernelSettings | None = None
    grades: tuple[tuple[int, int], ...] = ()

    def __post_init__(self) -> None:
        if self.method not in ("auto", "paper", "direct"):
            raise InputError(f'method must be "auto", "paper" or "direct", not {self.method!r}.')
        k = self.n_components
        if k != "auto" and not (isinstance(k, int | np.integer) and k > 0):
            raise InputError(f'n_components must be "auto" or a whole number from 1 up, not {k!r}.')

    @property
    def size(self) -> int | None:
        return None if isinstance(self.n_components, str) else self.n_components


@dataclass(frozen=True)
class AttributeFit:
    """An attribute model, and what it says of training rows when their own groups are left out.

    Attributes
    ----------
    rows : (k,) the rows that were scored: all the labelled ones, or a sample of very many.
    targets : their labels, weighted to stand for all rows, with copies grouped.
    logits, probabilities : (k, m)
    latent : (k, m + c) the default method's scores of the attributes, then of the classes.
    n_components : the size of the latent space that the attribute classifiers read.
    unordered : the first column of each run of grades that held-out rows show to have no order.
    """

    model: AttributeModel
    rows: np.ndarray
    targets: Targets
    logits: np.ndarray
    probabilities: np.ndarray
    latent: np.ndarray
    n_components: int
    settings: Settings
    copies: Copies
    unordered: tuple[int, ...] = ()


@dataclass(frozen=True)
class Classified:
    """A fit of the `attributes`, the classifier that reads them if any row has a class, and the
    held-out `class_scores` (k, c) of such rows.
    """

    attributes: AttributeFit
    head: ClassHead | None
    class_scores: np.ndarray


@dataclass(frozen=True)
class Fit(Classified):
    """The same, with the whole `predictor`."""

    predictor: Predictor


def held_out_classes(fit: AttributeFit, scores: np.ndarray) -> np.ndarray:
    """The best class (k,) of each row that has one, and -1 for the others."""
    return np.where(fit.targets.y >= 0, scores.argmax(1) if scores.size else -1, -1)


def fit_attributes(
    X: Rows,
    targets: Targets,
    choices: np.ndarray,
    settings: Settings,
    progress: Progress = silent,
    *,
    head_rows: int = HEAD_ROWS,
    picture_hashes: np.ndarray | None = None,
    teacher: TeacherScores | None = None,
) -> AttributeFit:
    """Fit the latent space and the calibrated attribute classifiers on the rows with any label.

    `picture_hashes` (n, 64) help to find copies. With a `teacher`, no row needs a label.
    """
    used = (targets.weight > 0) & labelled_rows(targets.Y, targets.y)
    if teacher and not used.any():
        return _from_words_alone(X.select(used), targets[used], choices, settings, teacher)
    if used.sum() < 2:
        raise InputError(f"Training needs 2 labelled rows or more, but got {used.sum()} sample.")
    if not used.all():
        X, targets = X.select(used), targets[used]
        picture_hashes = None if picture_hashes is None else picture_hashes[used]
    copies = group_copies(X, targets, picture_hashes, progress)
    targets = replace(targets, weight=targets.weight / targets.weight.mean(), groups=copies.groups)
    m = targets.Y.shape[1]
    Y = targets.Y if settings.method == "auto" else yes_or_no(targets.Y)
    varies = varying(Y)
    scored, standing_for = targets.sample(head_rows)
    sample = replace(targets[scored], weight=targets.weight[scored] * standing_for)
    sample = replace(sample, weight=sample.weight / sample.weight.mean())

    projection: KernelProjection | LinearProjection
    by_means = False
    if settings.method == "auto":
        pool = teacher.X if teacher else None
        kernel = settings.kernel or choose_kernel(X, targets, progress, pool)
        settings, prior = replace(settings, kernel=kernel), None
        if teacher:
            student = fit_student(teacher, kernel.scaler)
            prior, trust, alpha = trusted_prior(student, X, targets, kernel.alpha)
            kernel = replace(kernel, alpha=alpha)
        by_means = targets.n_classes > MOST_KERNEL_CLASSES and not teacher
        fitted, few = (t.without_classes() if by_means else t for t in (targets, sample))
        projection, scores = fit_latent(X, fitted, scored, kernel, prior, progress)
        if teacher:
            scores += trust.change[scored]
        if X.layout.colour:
            projection, scores = with_colour(projection, scores, X.select(scored), few, choices)
        if by_means:
            scores = np.pad(scores, [(0, 0), (0, targets.n_classes)])
            means = fit_prototypes(X, targets, scored, kernel.scaler, scores[:, m:])
            projection = replace(projection, prototypes=means)
        to_scores, offset = eye_array(targets.width, format="csc"), np.zeros(targets.width)
        n_components = n_shared = min(settings.size or SHARED_COMPONENTS, targets.width)
    else:
        projection, to_scores, offset, scores = _fit_svms(
            X, replace(targets, Y=Y), settings, progress
        )
        scores, n_shared = scores[scored], 0
        n_components = len(to_scores) if settings.method == "paper" else X.width
        settings = replace(settings, n_components=max(n_components, 1))

    classes = sample.largest_classes()[: 0 if by_means else scores.shape[1] - m]
    calibrate = partial(calibrated_heads, scores, Y[scored], sample, m + classes, n_shared)
    progress("Calibrating", 0, 1)
    # Words guess at the values that have no rows, and know nothing of their order.
    runs = [run for run in settings.grades if varies[slice(*run)].all() or not teacher]
    ordered = np.array(runs if settings.method == "auto" else [], int).reshape(-1, 2)
    heads, losses = heads_of_grades(calibrate, sample.Y, choices, ordered)
    doubted, ordered = zip(ordered.tolist(), losses, strict=True), ordered[losses <= 0]
    progress("Calibrating", 1, 1)

    logits, P = heads.held_out, probabilities_from(heads.held_out, choices, ordered)
    measured = sample.validation_sample()
    model = AttributeModel(
        projection,
        coef=np.asarray(to_scores @ heads.coef, np.float32),
        intercept=(offset @ heads.coef + heads.intercept).astype(np.float32),
        choices=choices,
        thresholds=np.where(varies, choose_thresholds(P, Y[scored], sample.weight), 0.5),
        rates=smoothed_rates(Y[scored], sample.weight),
        varies=varies,
        ordered=ordered if len(ordered) else None,
        boosts=choose_boosts(P, measured.Y, measured.weight, choices),
    )
    if teacher:
        model = with_guesses(model, Y, model.projection(teacher.X), trust.correlation)
        P[:, model.guessed] = model.rates[model.guessed]
    rows = np.flatnonzero(used)[scored]
    return AttributeFit(
        model=model,
        rows=rows,
        targets=sample,
        logits=logits,
        probabilities=P,
        latent=scores,
        n_components=n_components,
        settings=settings,
        copies=copies,
        unordered=tuple(a for (a, b), loss in doubted if lacks_order(P[:, a:b], loss)),
    )


def _fit_classes(fit: AttributeFit) -> ClassHeadFit:
    """Fit the classifier of the training classes on the scored rows that have a class."""
    known = fit.targets.y >= 0
    labelled = fit.targets[known]
    if labelled.validation is not None:
        counted = head_weights(labelled.validation[:, -1:])[:, 0]
        labelled = replace(labelled, weight=labelled.weight * counted)
    if fit.settings.method != "auto":
        return fit_paper_head(fit.logits[known], labelled)
    folds = assign_folds(labelled.groups, 4, labelled.y)
    direct = fit.latent[slice(None) if known.all() else known, -labelled.n_classes :]
    return fit_class_head(fit.probabilities[known], direct, labelled, folds)


def classify(fit: AttributeFit) -> Classified:
    """Fit the classifier, if any row has a class."""
    head, scores = None, np.zeros((len(fit.rows), fit.targets.n_classes), np.float32)
    if (fit.targets.y >= 0).any():
        head_fit = _fit_classes(fit)
        if len(head_fit.held_out) == len(scores):
            return Classified(fit, head_fit.head, head_fit.held_out)
        head, scores[fit.targets.y >= 0] = head_fit.head, head_fit.held_out
    return Classified(fit, head, scores)


def fit_predictor(
    X: Rows,
    targets: Targets,
    choices: np.ndarray,
    settings: Settings,
    progress: Progress = silent,
    picture_hashes: np.ndarray | None = None,
    teacher: TeacherScores | None = None,
) -> Fit:
    """Fit the attributes, the training classes (each needs a row), and the way to new classes."""
    fit = fit_attributes(
        X, targets, choices, settings, progress, picture_hashes=picture_hashes, teacher=teacher
    )
    progress("Fitting the classes", 0, 2)
    classified = classify(fit)
    head, scores = classified.head, classified.class_scores
    progress("Fitting the classes", 1, 2)
    matcher = _fit_matcher(X, fit, held_out_classes(fit, scores), teacher)
    progress("Fitting the classes", 2, 2)
    signatures = class_means(targets.Y, targets.y, targets.n_classes, targets.weight)
    predictor = Predictor(
        X.layout, fit.model, head, matcher, signatures, settings.method != "auto", CorrectionRule()
    )
    return Fit(fit, head, scores, predictor)


def across_classes(
    X: Rows, fit: AttributeFit, settings: Settings, progress: Progress
) -> tuple[Targets, np.ndarray]:
    """A sample of a fit's rows, and their probabilities from fits that never saw their class."""
    chosen = fit.targets.sample(ACROSS_CLASS_ROWS)[0] & (fit.targets.y >= 0)
    targets, X = fit.targets[chosen], _rows_at(X, fit.rows[chosen])
    folds, P = assign_folds(targets.y, 4), np.empty(targets.Y.shape, np.float32)
    for fold in range(folds.max() + 1):
        progress("Validating on held-out classes", fold, folds.max() + 1)
        out = folds == fold
        part = fit_attributes(X.select(~out), targets[~out], fit.model.choices, settings)
        P[out] = X.select(out).stack(part.model)
    return targets, P


def _fit_matcher(
    X: Rows, fit: AttributeFit, classes: np.ndarray, teacher: TeacherScores | None
) -> Matcher:
    """Fit on a sample of the rows, with the gaps in its labels predicted.

    Few labelled rows span too little, so the teacher's pool joins them.
    """
    chosen, standing_for = fit.targets.sample(MATCHER_ROWS)
    sample, P, predicted = fit.targets[chosen], fit.probabilities[chosen], classes[chosen]
    sample = replace(sample, weight=sample.weight * standing_for, validation=None)
    features = _rows_at(X, fit.rows[chosen]).load() if len(sample) else np.empty((0, X.width), "f4")
    m = P.shape[1]
    latent = fit.latent[chosen, :m]
    if teacher and len(features) < len(teacher.X) / 2:
        features, P = np.vstack([features, teacher.X]), np.vstack([P, fit.model(teacher.X)])
        latent = np.vstack([latent, fit.model.projection(teacher.X)[:, :m]])
        sample = sample.with_unlabelled(len(teacher.X))
        predicted = np.r_[predicted, np.full(len(teacher.X), -1)]
    if teacher:
        guessed = fit.model.guessed
        P[:, guessed], sample.Y[:, guessed] = fit.model(features)[:, guessed], np.nan
    Y = np.where(np.isnan(sample.Y), P, sample.Y).astype(np.float32)
    sample = replace(sample, Y=np.where(fit.model.varies, Y, Y[0]))
    return fit_matcher(features, sample, predicted, fit.settings.kernel, latent)


def _from_words_alone(
    X: Rows, none: Targets, choices: np.ndarray, settings: Settings, teacher: TeacherScores
) -> AttributeFit:
    kernel, m = usual_kernel(teacher.X[:, X.layout.pooled]), none.Y.shape[1]
    prior, trust, _ = trusted_prior(fit_student(teacher, kernel.scaler), X, none, kernel.alpha)
    coef, half = np.zeros((none.width, m), np.float32), np.full(m, 0.5, np.float32)
    model = AttributeModel(prior, coef, 0 * half, choices, half, half, np.zeros(m, bool))
    model = with_guesses(model, none.Y, prior(teacher.X), trust.correlation)
    copies, settings = Copies(none.groups, 0, NearCopyIndex()), replace(settings, kernel=kernel)
    return AttributeFit(model, none.y, none, none.Y, none.Y, none.Y, m, settings, copies)


def _rows_at(X: Rows, rows: np.ndarray) -> Rows:
    return X.select(np.isin(np.arange(len(X)), rows))


def _fit_svms(
    X: Rows, targets: Targets, settings: Settings, progress: Progress
) -> tuple[LinearProjection, np.ndarray, np.ndarray, np.ndarray]:
    """The projection, the matrix and offset from it to the SVMs' margins, and held-out margins."""
    if not targets.Y.shape[1]:
        raise InputError(f"The {settings.method} method needs attributes. Use the default method.")
    Y, groups, weight = targets.Y, targets.groups, targets.weight
    if settings.method == "direct":
        fit = fit_direct(X, Y, groups=groups, sample_weight=weight, progress=progress)
    else:
        fit = fit_paper(
            X,
            Y,
            groups=groups,
            sample_weight=weight,
            classes=targets.y if targets.n_classes else None,
            n_components=settings.size,
            selection=settings.selection,
            progress=progress,
        )
    weights, to_margins = fit.weights, fit.coef.T
    if weights is None:
        weights, to_margins = to_margins, np.eye(Y.shape[1])
    projection = LinearProjection(fit.center, weights.astype(X.dtype))
    return projection, to_margins, fit.intercept, fit.held_out
