"""The header's keys and the arrays' names in a model file, as docs/model-format.md lists them.

Only what is spelled out here is the format. The classes that it is read into may change freely.
Format 3 only adds optional keys and arrays to format 2, so this reads both.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from attrilens.core.attribute_model import AttributeModel
from attrilens.core.copies.hashes import FeatureHasher, HashIndex
from attrilens.core.copies.index import NearCopyIndex
from attrilens.core.corrections import CorrectionRule
from attrilens.core.familiar import Familiar, FamiliarColours, SceneDetector
from attrilens.core.feature_layout import FeatureLayout
from attrilens.core.new_classes.matching import (
    HeldOutFold,
    Matcher,
    MatchingRule,
    NewClass,
    WhitenedRidge,
)
from attrilens.core.numbers import NO_ESTIMATES, Numbers, NumberScale
from attrilens.core.predictor import ClassHead, Predictor
from attrilens.core.projection import KernelProjection, LinearProjection, Prototypes, Scaler
from attrilens.core.recall import RecallCalibration
from attrilens.core.sure import SelectiveCalibration
from attrilens.dataset.classes import Classes
from attrilens.dataset.kinds import KINDS
from attrilens.dataset.schema import Attribute, Schema
from attrilens.images.backbones.registry import backbone_from
from attrilens.storage.contents import ModelContents
from attrilens.storage.finder_layout import FinderKeys, decode_finder, encode_finder
from attrilens.storage.record import TrainingRecord

Arrays = dict[str, np.ndarray]
Keys = Mapping[str, str]


def _keys(*same: str, **renamed: str) -> Keys:
    """The keys of one part in the file, each with the field that holds it in memory."""
    return {key: key for key in same} | renamed


_SCALER = _keys("center", "spread", "gain", "basis")
_KERNEL = _keys("landmarks", "dual")
_PROTOTYPES = _keys("means")
_LINEAR = _keys("center", "weights")
_ATTRIBUTES = _keys(
    "coef",
    "intercept",
    "thresholds",
    "rates",
    "varies",
    "from_words",
    "attention",
    "ordered",
    "boosts",
    "barred",
    "required",
)
_CLASSES = _keys("center", "coef", "slope", "intercept")
_SPACE = _keys("center", "whitening", "coef", "mean", "spread", "means", "signatures")
_HELD_OUT = _keys("predicted", "weight", "latent", features="Z", classes="y")
_ADDED = _keys("signature", example_mean="mean", pool_mean="pool_mean")
_FAMILIAR = _keys("prototypes", "limits")
_COLOURS = _keys("histograms", "limits")
_SCENES = _keys("weights", "intercept")
_SURE = _keys("confidence", "answers", "errors", "pictures")
_NUMBER_SCALE = _keys("columns", "sizes", "levels")
_NUMBERS = _keys("knots", "curves", "whole")
_RECALL = _keys("cuts", "misses", "flagged", "examples")
_HASHER = _keys("center", "spread", "directions")
_HASHES = _keys("hashes", "radius")
_FALLBACK = "without_head/"


class _Keys(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Part of the header. A key that is added later needs a default."""


class _Attribute(_Keys, kw_only=True):
    name: str
    kind: Literal["flag", "number", "choice", "grades", "tags"]
    values: tuple[str, ...]
    words: str = ""
    blank: Literal["unknown", "no", "no in labelled rows"] | None = None
    separator: str = ""
    yes: tuple[str, ...] = ()
    no: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()
    scale: tuple[float, float] | None = None

    only_for: tuple[str, ...] = ()

    def restored(self) -> Attribute:
        fields = msgspec.structs.asdict(self)
        fields["kind"] = KINDS[self.kind]
        return Attribute(**fields)


class _AddedClass(_Keys, kw_only=True):
    name: str
    examples: int
    max_cost: float
    penalty: float
    words: str = ""
    of_table: bool = False
    superseded: bool = False


class _Rules(_Keys, kw_only=True):
    """Every setting that decides a prediction and is not an array."""

    latent: Literal["kernel", "linear"]
    latent_arcsinh: bool
    least_tag: float
    classes_from_logits: bool
    new_classes_by_nearest_signature: bool
    matching_arcsinh: bool
    signature_ridge: float
    signature_spread_floor: float
    signature_whitening_floor: float
    likeness_ridge: float
    most_mixed: Annotated[int, msgspec.Meta(ge=1)]
    few_named: int
    example_steps: tuple[int, int, int]
    pool_examples: int
    penalty_fade: float
    correction_sure_logit: float
    correction_plain_surprise: float
    correction_most_extra: float
    correction_new_class_weight: float


class _Header(_Keys, kw_only=True):
    features: Annotated[int, msgspec.Meta(ge=1, le=2**26)]
    attributes: list[_Attribute]
    trained_classes: tuple[str, ...]
    removed_classes: tuple[str, ...]
    added_classes: list[_AddedClass]
    backbone: dict[str, Any] | None
    rules: _Rules
    held_out_folds: Annotated[int, msgspec.Meta(ge=0, le=100)]
    training: TrainingRecord
    finder: FinderKeys | None = None


def encode(model: ModelContents) -> tuple[dict[str, Any], Arrays]:
    """A model as JSON values and named arrays."""
    predictor, copies = model.predictor, model.near_copies
    latent, matcher = predictor.attributes.projection, predictor.matcher
    arrays = {
        "classes/signatures": predictor.signatures,
        "matching/weights": matcher.weights,
        "training/fingerprints": model.fingerprints,
    }

    def put(folder: str, keys: Keys, part: object) -> None:
        for key, field in keys.items():
            if part is not None and (array := getattr(part, field)) is not None:
                arrays[f"{folder}/{key}"] = array

    def put_answering(top: str, own: Predictor) -> None:
        """The parts that an attention head changes."""
        put(f"{top}attributes", _ATTRIBUTES, own.attributes)
        put(f"{top}classes", _CLASSES, own.head)
        put(f"{top}sure", _SURE, own.calibration)
        put(f"{top}recall", _RECALL, own.recall)
        if model.schema.numbers:
            put(f"{top}numbers", _NUMBERS, own.numbers)
            put(f"{top}numbers/scale", _NUMBER_SCALE, own.numbers.scale)

    kernel = latent if isinstance(latent, KernelProjection) else None
    put("latent", _KERNEL if kernel else _LINEAR, latent)
    put("latent/scaler", _SCALER, kernel and kernel.scaler)
    put("latent/colour", _KERNEL, kernel and kernel.colour)
    put("latent/colour/scaler", _SCALER, kernel and kernel.colour and kernel.colour.scaler)
    put("latent/prototypes", _PROTOTYPES, prototypes := kernel and kernel.prototypes)
    put("latent/prototypes/scaler", _SCALER, prototypes and prototypes.scaler)
    put("familiar", _FAMILIAR, familiar := predictor.familiar)
    put("familiar/colours", _COLOURS, familiar and familiar.colours)
    put("familiar/scenes", _SCENES, familiar and familiar.scenes)
    put_answering("", predictor)
    if predictor.fallback:
        put_answering(_FALLBACK, predictor.fallback)
    put("matching/scaler", _SCALER, matcher.scaler)
    put("matching/latent_scaler", _SCALER, matcher.latent_scaler)
    put("matching/space", _SPACE, matcher.space)
    for i, fold in enumerate(matcher.held_out):
        put(f"held_out/{i}", _HELD_OUT, fold)
        put(f"held_out/{i}/space", _SPACE, fold.space)
    described = [*model.classes.added.items(), *model.classes.superseded.items()]
    for i, (_, item) in enumerate(described):
        put(f"added/{i}", _ADDED, item)
    put("training/hasher", _HASHER, copies.hasher)
    put("training/features", _HASHES, copies.features)
    put("training/pictures", _HASHES, copies.pictures)
    if model.backbone:
        arrays |= {f"backbone/{name}": array for name, array in model.backbone.arrays.items()}
    finder_keys, finder_arrays = encode_finder(model.finder) if model.finder else (None, {})

    attributes = [vars(a) | {"kind": a.kind.name} for a in model.schema.attributes]
    header = _Header(
        features=predictor.width,
        attributes=msgspec.convert(attributes, list[_Attribute]),
        trained_classes=model.classes.trained,
        removed_classes=model.classes.removed,
        added_classes=[
            _AddedClass(
                name=name,
                examples=c.n_examples,
                max_cost=c.max_cost,
                penalty=c.penalty,
                words=c.words,
                of_table=c.of_table,
                superseded=i >= len(model.classes.added),
            )
            for i, (name, c) in enumerate(described)
        ],
        backbone=model.backbone.recipe if model.backbone else None,
        rules=_Rules(
            latent="kernel" if kernel else "linear",
            latent_arcsinh=bool(kernel and kernel.scaler.compress),
            least_tag=predictor.attributes.least_tag,
            classes_from_logits=bool(predictor.head and predictor.head.on_logits),
            new_classes_by_nearest_signature=predictor.nearest,
            matching_arcsinh=matcher.scaler.compress,
            signature_ridge=matcher.rule.signature_ridge,
            signature_spread_floor=matcher.rule.spread_floor,
            signature_whitening_floor=matcher.rule.whitening_floor,
            likeness_ridge=matcher.rule.likeness_ridge,
            most_mixed=matcher.rule.most_mixed,
            few_named=matcher.rule.few_named,
            example_steps=matcher.rule.example_steps,
            pool_examples=matcher.rule.pool_examples,
            penalty_fade=matcher.rule.penalty_fade,
            correction_sure_logit=predictor.corrections.sure_logit,
            correction_plain_surprise=predictor.corrections.plain_surprise,
            correction_most_extra=predictor.corrections.most_extra,
            correction_new_class_weight=predictor.corrections.new_class_weight,
        ),
        held_out_folds=len(matcher.held_out),
        training=model.record,
        finder=finder_keys,
    )
    return msgspec.to_builtins(header), arrays | finder_arrays


def decode(values: Any, arrays: Arrays) -> ModelContents:
    """The model that `encode` was given. Parts that do not fit raise what NumPy or msgspec do."""
    header = msgspec.convert(values, _Header)
    rules = header.rules

    def part(kind: Any, folder: str, keys: Keys, **others: Any) -> Any:
        """None if the file has no array of it; an array that it lacks is None too."""
        fields = {field: arrays.get(f"{folder}/{key}") for key, field in keys.items()}
        return None if all(a is None for a in fields.values()) else kind(**fields, **others)

    schema = Schema(tuple(attribute.restored() for attribute in header.attributes))
    learned = {k.partition("/")[2]: a for k, a in arrays.items() if k.startswith("backbone/")}
    backbone = None if header.backbone is None else backbone_from(header.backbone, learned)
    layout = backbone.layout if backbone else FeatureLayout.of(header.features)
    latent = part(LinearProjection, "latent", _LINEAR)
    if rules.latent == "kernel":
        scaler = part(Scaler, "latent/scaler", _SCALER, compress=rules.latent_arcsinh)
        of_colour = part(Scaler, "latent/colour/scaler", _SCALER, start=layout.pooled.stop)
        colour = part(KernelProjection, "latent/colour", _KERNEL, scaler=of_colour)
        of_means = part(Scaler, "latent/prototypes/scaler", _SCALER, compress=scaler.compress)
        means = part(Prototypes, "latent/prototypes", _PROTOTYPES, scaler=of_means)
        latent = part(
            KernelProjection, "latent", _KERNEL, scaler=scaler, colour=colour, prototypes=means
        )
    matcher = Matcher(
        part(Scaler, "matching/scaler", _SCALER, compress=rules.matching_arcsinh),
        part(WhitenedRidge, "matching/space", _SPACE),
        arrays["matching/weights"],
        MatchingRule(
            signature_ridge=rules.signature_ridge,
            spread_floor=rules.signature_spread_floor,
            whitening_floor=rules.signature_whitening_floor,
            likeness_ridge=rules.likeness_ridge,
            most_mixed=rules.most_mixed,
            few_named=rules.few_named,
            example_steps=rules.example_steps,
            pool_examples=rules.pool_examples,
            penalty_fade=rules.penalty_fade,
        ),
        tuple(
            part(HeldOutFold, at, _HELD_OUT, space=part(WhitenedRidge, f"{at}/space", _SPACE))
            for at in (f"held_out/{i}" for i in range(header.held_out_folds))
        ),
        part(Scaler, "matching/latent_scaler", _SCALER),
    )
    colours = part(FamiliarColours, "familiar/colours", _COLOURS)
    scenes = part(SceneDetector, "familiar/scenes", _SCENES)
    fixed = {"projection": latent, "choices": schema.choice_runs, "least_tag": rules.least_tag}
    corrections = CorrectionRule(
        sure_logit=rules.correction_sure_logit,
        plain_surprise=rules.correction_plain_surprise,
        most_extra=rules.correction_most_extra,
        new_class_weight=rules.correction_new_class_weight,
    )
    familiar = part(Familiar, "familiar", _FAMILIAR, layout=layout, colours=colours, scenes=scenes)

    def predictor_in(top: str, own: FeatureLayout) -> Predictor:
        scale = part(NumberScale, f"{top}numbers/scale", _NUMBER_SCALE)
        return Predictor(
            own,
            part(AttributeModel, f"{top}attributes", _ATTRIBUTES, probe_columns=own.probe, **fixed),
            part(ClassHead, f"{top}classes", _CLASSES, on_logits=rules.classes_from_logits),
            matcher,
            arrays["classes/signatures"],
            rules.new_classes_by_nearest_signature,
            corrections,
            familiar,
            part(SelectiveCalibration, f"{top}sure", _SURE),
            part(Numbers, f"{top}numbers", _NUMBERS, scale=scale) or NO_ESTIMATES,
            part(RecallCalibration, f"{top}recall", _RECALL),
        )

    predictor = predictor_in("", layout)
    if backbone and backbone.without_head is not backbone:
        fallback = predictor_in(_FALLBACK, backbone.without_head.layout)
        predictor = replace(predictor, fallback=fallback)
    added, superseded = dict[str, NewClass](), dict[str, NewClass]()
    for i, c in enumerate(header.added_classes):
        (superseded if c.superseded else added)[c.name] = part(
            NewClass,
            f"added/{i}",
            _ADDED,
            n_examples=c.examples,
            max_cost=c.max_cost,
            penalty=c.penalty,
            words=c.words,
            of_table=c.of_table,
        )
    return ModelContents(
        schema,
        Classes(header.trained_classes, added, header.removed_classes, superseded),
        backbone,
        predictor,
        header.training,
        arrays["training/fingerprints"],
        NearCopyIndex(
            part(FeatureHasher, "training/hasher", _HASHER, columns=layout.pooled),
            part(HashIndex, "training/features", _HASHES),
            part(HashIndex, "training/pictures", _HASHES),
        ),
        decode_finder(header.finder, arrays) if header.finder else None,
    )
